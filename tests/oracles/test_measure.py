"""`kld` agrees with llama-perplexity, and `imatrix` with llama-imatrix and transformers."""

import json
import struct

import numpy as np
import pytest
import torch
from checkpoints import FIXTURE, TEXT, TOKENS
from tools import llama_cpp_divergence, relative_error, run, run_llama_cpp

import gguf

CHUNKS = ["--ctx-size", "96", "--chunks", "3"]
EXACT = ["--threads", "1", "--flash-attn", "off", "-ctk", "f32", "-ctv", "f32"]


@pytest.fixture
def text(tmp_path):
    file = tmp_path / "text.txt"
    file.write_text(TEXT + "\n")
    return ["--file", file, *CHUNKS]


def verify(assay, *words):
    return json.loads(run(assay.programs / "gguf-verify", *words, "--json"))


def llama_figures(model, base):
    return llama_cpp_divergence(model, base, *CHUNKS, *EXACT)


def assert_figures_agree(ours, theirs):
    kld, change = ours["kld"], ours["probability_change"]
    for name, estimate, scale in [
        ("Mean PPL(Q)", ours["perplexity"], 1),
        ("Mean PPL(base)", ours["reference_perplexity"], 1),
        ("Mean PPL(Q)/PPL(base)", ours["perplexity_ratio"], 1),
        ("Mean KLD", kld["mean"], 1),
        ("RMS Δp", change["rms"], 100),
    ]:
        both = (scale * estimate["value"], scale * estimate["error"])
        assert both == pytest.approx(theirs[name], rel=0.01, abs=1e-5 * scale), name
    for name, key in [("Median", "median"), ("90.0%", "p90"), ("99.0%", "p99"), ("Maximum", "max")]:
        assert kld[key]["value"] == pytest.approx(theirs[f"{name} KLD"][0], rel=0.02), name
    assert 100 * ours["top1_agreement"]["value"] == pytest.approx(theirs["Same top p"][0], abs=1.5)


@pytest.mark.parametrize("bos", ["true", "false"])
def test_each_tool_reads_the_base_file_of_the_other(assay, text, tmp_path, bos):
    model = assay.convert(FIXTURE, "--type", "f32")
    model = assay.edit("set", model, f"tokenizer.ggml.add_bos_token=bool:{bos}")
    # Rounded weights in F32, so that neither runtime rounds activations.
    rounded = assay.quantize(assay.quantize(model, "Q2_K"), "F32", "--allow-requantize")
    ours, theirs = tmp_path / "ours.kld", tmp_path / "theirs.kld"
    verify(assay, "kld", model, *text, "--save-base", ours)
    flags = [*text, "--kl-divergence-base", theirs, *EXACT]
    run_llama_cpp("llama-perplexity", "--model", model, *flags)
    head = 20 + 4 * 3 * 96
    assert ours.read_bytes()[:head] == theirs.read_bytes()[:head]
    assert ours.stat().st_size == theirs.stat().st_size

    expected = llama_figures(rounded, theirs)
    assert_figures_agree(verify(assay, "kld", rounded, theirs), expected)
    assert_figures_agree(verify(assay, "kld", rounded, ours), expected)
    assert_figures_agree(verify(assay, "kld", rounded, theirs), llama_figures(rounded, ours))


def tensors_of(file):
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(file).tensors}


def legacy_entries(file):
    data, entries, at = file.read_bytes(), {}, 4
    for _ in range(*struct.unpack_from("<i", data)):
        (length,) = struct.unpack_from("<i", data, at)
        name, calls, count = struct.unpack_from(f"<{length}sii", data, at + 4)
        entries[name] = calls, np.frombuffer(data, "<f4", count, at + 12 + length)
        at += 12 + length + 4 * count
    return entries


@pytest.mark.parametrize("name", ["llama", "gpt2", "mixtral", "qwen3moe", "gemma4"])
def test_the_imatrix_is_that_of_llama_imatrix(assay, random_model, text, tmp_path, name):
    model = assay.convert(random_model(name).folder, "--type", "f32")
    ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    verify(assay, "imatrix", model, *text, "--process-output", "--out", ours)
    flags = [*text, "--process-output", "--no-ppl", "--output", theirs, *EXACT]
    run_llama_cpp("llama-imatrix", "--model", model, *flags)
    found, expected = tensors_of(ours), tensors_of(theirs)
    assert all(
        key.startswith(("token_embd", "per_layer")) for key in found.keys() - expected.keys()
    )
    for key, values in expected.items():
        if key.endswith((".in_sum2", ".counts")):
            assert found[key].shape == values.shape, key
            # A near tie can send a token to another expert.
            assert relative_error(found[key], values) < (0.03 if "_exps" in key else 0.003), key


def test_both_quantizers_read_both_forms(assay, random_model, text, tmp_path):
    model = assay.convert(random_model("mixtral").folder, "--type", "f32")
    short = [*text[:2], "--ctx-size", "16", "--chunks", "2"]
    for form in ("gguf", "dat"):
        imatrix = tmp_path / f"ours.{form}"
        verify(assay, "imatrix", model, *text, "--out", imatrix)
        # This preset fails if a matrix has no entry.
        run_llama_cpp("llama-quantize", "--imatrix", imatrix, model, tmp_path / "a", "Q2_K_S", "1")
        words = ["--imatrix", imatrix, model, tmp_path / f"{form}.gguf", "Q2_K_S", "--json"]
        assert json.loads(run(assay.programs / "gguf-quantize", *words))["warnings"] == []

    ours, theirs = tmp_path / "short.dat", tmp_path / "theirs.dat"
    verify(assay, "imatrix", model, *short, "--out", ours)
    flags = [*short, "--no-ppl", "--output-format", "dat", "--output", theirs, *EXACT]
    run_llama_cpp("llama-imatrix", "--model", model, *flags)
    found, expected = legacy_entries(ours), legacy_entries(theirs)
    assert found.keys() == expected.keys()
    for key, (calls, values) in expected.items():
        assert found[key][0] == calls, key
        assert relative_error(found[key][1], values) < 0.003, key


def test_deepseek4_has_the_inputs_of_transformers(assay, random_model, tmp_path):
    model, ids, out = random_model("deepseek4"), tmp_path / "ids.txt", tmp_path / "out.gguf"
    ids.write_text(" ".join(map(str, TOKENS[:64])))
    flags = ["--tokens", ids, "--ctx-size", "64", "--out", out]
    verify(assay, "imatrix", assay.convert(model.folder), *flags)
    found, exact, sums = tensors_of(out), model.load(), {}
    modules = {
        "self_attn.q_a_proj": "attn_q_a",
        "self_attn.q_b_proj": "attn_q_b",
        "self_attn.o_a_proj": "attn_output_a",
        "self_attn.o_b_proj": "attn_output_b",
        "mlp.shared_experts.down_proj": "ffn_down_shexp",
    }
    for index, layer in enumerate(exact.model.layers):
        for module, name in modules.items():

            def keep(_, inputs, key=f"blk.{index}.{name}.weight.in_sum2"):
                sums[key] = inputs[0].flatten(0, -2).square().sum(0).numpy()

            layer.get_submodule(module).register_forward_pre_hook(keep)
    with torch.no_grad():
        exact(torch.tensor([TOKENS[:64]]), use_cache=False)
    assert len(sums) == len(modules) * len(exact.model.layers)
    for key, values in sums.items():
        assert relative_error(found[key].ravel(), values) < 0.01, key
