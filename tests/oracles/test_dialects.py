"""llama.cpp runs our files of the architectures in designs.py, and we run other engines' files."""

import shutil
import sys

import numpy as np
import pytest
from agreement import assert_agree
from checkpoints import TEXT, TOKENS, gemma_tokenizer, load, logits_of
from designs import DESIGNS
from packing import pack_like_deepseek
from tools import llama_cpp_logits, position_errors, run

import gguf

ARCHITECTURES = ["mixtral", "qwen3moe", "deepseek4", "gemma4"]

# docs/gguf-convert.md says what llama.cpp lacks for the odd ones.
RUN_BY_LLAMA_CPP = [name for name in DESIGNS if not name.endswith("-odd")]


@pytest.mark.parametrize("name", RUN_BY_LLAMA_CPP)
def test_llama_cpp_gives_the_logits_of_transformers(assay, random_model, llama_results, name):
    model = random_model(name)
    file = assay.convert(model.folder, "--type", "f32")
    tokens, logits = llama_cpp_logits(file, TEXT, llama_results(name))
    assert tokens == TOKENS
    # It takes GELU from a table of F16.
    assert_agree(name, logits, model.exact_logits, 0.01 if "gemma4" in name else 1e-4)


@pytest.fixture(scope="module")
def official(random_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    return pack_like_deepseek(random_model("deepseek4").folder, folder, "fp4")


def assert_llama_cpp_agrees(assay, tool, file, bound):
    """llama.cpp rounds activations, which turns many a top-k, so the median decides."""
    _, theirs = llama_cpp_logits(file, TEXT, tool)
    error = np.median(position_errors(assay.logits(file, TOKENS), theirs))
    print(f"{error:.2e}")
    assert error < bound


@pytest.mark.parametrize("preset", ["bf16", "Q8_0", "Q4_K_M", "hybrid"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_llama_cpp_agrees_with_us(assay, random_model, llama_results, name, preset):
    folder = random_model(name).folder
    file = assay.convert(folder) if preset == "bf16" else assay.quantize(folder, preset)
    assert_llama_cpp_agrees(assay, llama_results(name), file, 0.02 if preset == "bf16" else 0.1)


@pytest.mark.parametrize("preset", [None, "ds4-q2", "ds4-hybrid"])
def test_llama_cpp_agrees_on_deepseeks_own_checkpoint(assay, official, llama_results, preset):
    file = assay.quantize(official, preset) if preset else assay.convert(official)
    assert_llama_cpp_agrees(assay, llama_results("deepseek4"), file, 0.08)


# One process for all, since importing takes the longest. It knows only published vocabularies.
CONVERT = """
import runpy, sys
checkout, *folders = sys.argv[1:]
sys.path[:0] = [checkout, checkout + "/gguf-py"]
import conversion.base
conversion.base.TextModel.get_vocab_base_pre = lambda self, tokenizer: "gpt-2"
for folder in folders:
    sys.argv = ["", folder, "--outtype", "bf16", "--outfile", folder + ".gguf"]
    runpy.run_path(checkout + "/convert_hf_to_gguf.py", run_name="__main__")
"""


@pytest.fixture(scope="module")
def their_files(llama_cpp_checkout, random_model, official, tmp_path_factory):
    root = tmp_path_factory.mktemp("theirs")
    for name in ARCHITECTURES:
        shutil.copytree(official if name == "deepseek4" else random_model(name).folder, root / name)
    gemma = gemma_tokenizer()
    gemma.add_tokens([f"<unused{token}>" for token in range(len(gemma), 1056)])
    gemma.save_pretrained(root / "gemma4")
    run(sys.executable, "-B", "-c", CONVERT, llama_cpp_checkout, *(root / n for n in ARCHITECTURES))
    return {name: root / f"{name}.gguf" for name in ARCHITECTURES}


@pytest.mark.parametrize("name", ["mixtral", "qwen3moe", "gemma4"])
def test_its_converters_file_gives_the_same_bits_as_ours(assay, random_model, their_files, name):
    ours = assay.convert(random_model(name).folder)
    assert (assay.logits(their_files[name], TOKENS) == assay.logits(ours, TOKENS)).all()


def test_its_converter_repacks_fp4_alike(assay, official, their_files):
    ours = {tensor.name: tensor for tensor in gguf.GGUFReader(assay.convert(official)).tensors}
    theirs = gguf.GGUFReader(their_files["deepseek4"]).tensors
    assert {t.name: list(t.shape) for t in theirs} == {n: list(t.shape) for n, t in ours.items()}
    stacks = [tensor for tensor in theirs if tensor.tensor_type.name == "MXFP4"]
    assert len(stacks) == 15
    assert all((stack.data == ours[stack.name].data).all() for stack in stacks)


def test_we_run_its_converters_deepseek4(assay, official, their_files):
    """It rounds FP8 to Q8_0, so the logits are only near those of the checkpoint."""
    errors = position_errors(
        assay.logits(their_files["deepseek4"], TOKENS), logits_of(load(official))
    )
    print(f"{np.median(errors):.2e}")
    assert np.median(errors) < 0.08


def rewrite(file, out, keys, change_tensors=lambda tensors: tensors):
    """Sets keys of deepseek4, or removes those that are None. Tensors are (data, type) by name."""
    reader = gguf.GGUFReader(file)
    writer = gguf.GGUFWriter(out, "deepseek4")
    keys = {f"deepseek4.{key}": value for key, value in keys.items()}
    for key, field in reader.fields.items():
        if key not in keys and not key.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    for key, value in keys.items():
        if value is not None:
            kind = gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind.UINT32 if kind == kind.INT32 else kind)
    tensors = {tensor.name: (tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    for name, (data, kind) in change_tensors(tensors).items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return out


def zeros(*shape):
    return np.zeros(shape, np.float32), gguf.GGMLQuantizationType.F32


def add_draft_block(tensors):
    """Its attention is a window layer's, and its routing a late layer's."""
    draft = {k.replace("blk.0.", "blk.5."): v for k, v in tensors.items() if "blk.0." in k}
    del draft["blk.5.ffn_gate_tid2eid.weight"]
    draft["blk.5.exp_probs_b.bias"] = tensors["blk.4.exp_probs_b.bias"]
    draft["blk.5.nextn.eh_proj.weight"] = zeros(256, 512)
    for norm in ("enorm", "hnorm", "shared_head_norm"):
        draft[f"blk.5.nextn.{norm}.weight"] = zeros(256)
    return tensors | draft


DRAFT_KEYS = {"nextn_predict_layers": 1, "attention.compress_ratios": [0, 0, 4, 128, 4, 0]}
CLAMPS = dict.fromkeys(["swiglu_clamp_exp", "swiglu_clamp_shexp"], [1.0] * 6)
DIALECTS = {
    "llama.cpp": (DRAFT_KEYS | CLAMPS | dict(block_count=6, vocab_size=None), add_draft_block),
    "ds4": (DRAFT_KEYS | dict(swiglu_clamp_shexp=None),),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_draft_block_changes_nothing(assay, official, tmp_path, dialect):
    ours = assay.convert(official)
    other = rewrite(ours, tmp_path / "other.gguf", *DIALECTS[dialect])
    assert (assay.logits(other, TOKENS) == assay.logits(ours, TOKENS)).all()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_llama_cpp_takes_those_files_too(assay, official, llama_results, tmp_path, dialect):
    tool = llama_results("deepseek4")
    ours = assay.convert(official)
    other = rewrite(ours, tmp_path / "other.gguf", *DIALECTS[dialect])
    assert (llama_cpp_logits(other, TEXT, tool)[1] == llama_cpp_logits(ours, TEXT, tool)[1]).all()


# The keys that lucebox does without, and the values of V4 Flash that it then takes.
FLASH = {
    "context_length": 1048576,
    "attention.value_length": 128,
    "attention.compress_ratios": [0, 0, 4, 128, 4],
    "attention.compress_rope_freq_base": 160000.0,
    "attention.layer_norm_rms_epsilon": 1e-6,
    "rope.freq_base": 10000.0,
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 16.0,
    "rope.scaling.original_context_length": 65536,
    "rope.scaling.yarn_beta_fast": 32.0,
    "rope.scaling.yarn_beta_slow": 1.0,
    "expert_weights_scale": 1.5,
    "expert_weights_norm": True,
    "expert_gating_func": 4,
    "swiglu_clamp_exp": [10.0] * 5,
    "swiglu_clamp_shexp": [10.0] * 5,
    "hyper_connection.epsilon": 1e-6,
}


def test_what_lucebox_does_without(assay, official, tmp_path):
    def zero_biases(tensors):
        return {k: zeros(4) if "exp_probs_b" in k else v for k, v in tensors.items()}

    def no_biases(tensors):
        return {k: v for k, v in tensors.items() if "exp_probs_b" not in k}

    ours = assay.convert(official)
    full = rewrite(ours, tmp_path / "full.gguf", FLASH, zero_biases)
    bare = rewrite(ours, tmp_path / "bare.gguf", dict.fromkeys(FLASH), no_biases)
    assert (assay.logits(bare, TOKENS) == assay.logits(full, TOKENS)).all()
