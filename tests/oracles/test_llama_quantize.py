"""gguf-quantize takes llama-quantize's command lines, and chooses its types."""

import dataclasses
import functools
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from checkpoints import TEXT
from tools import llama_cpp_logits, relative_error, run, run_llama_cpp

import gguf

PRESETS = [
    *("Q2_K", "Q2_K_S", "Q3_K_S", "Q3_K_M", "Q3_K_L", "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M"),
    *("Q6_K", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "F16", "BF16", "F32", "COPY", "MXFP4_MOE"),
    *("IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ2_M", "IQ3_XXS", "IQ3_XS", "IQ3_S", "IQ3_M"),
    *("IQ4_XS", "IQ4_NL"),
]
DEPEND_ON_IMATRIX = ["Q4_0", "Q5_0", "Q4_K_M", "IQ2_M", "IQ3_XXS", "IQ4_XS", "IQ4_NL"]


@dataclasses.dataclass(frozen=True)
class Shape:
    architecture: str = "llama"
    layers: int = 17
    key_heads: int = 8  # Of 8 heads.
    experts: int = 0
    columns: int = 256
    tied: bool = False
    attention: tuple = ("attn_q", "attn_k", "attn_v", "attn_output")
    shared_expert: bool = False
    every: int = 1  # Attention and the feed-forward network are in one layer of so many.

    def tensors(self):
        """Names and NumPy shapes."""
        matrix = (2, self.columns)
        yield "token_embd.weight", matrix
        for layer in range(self.layers):
            yield f"blk.{layer}.attn_norm.weight", (self.columns,)
            if layer % self.every:
                continue
            for name in self.attention:
                yield f"blk.{layer}.{name}.weight", matrix
            if self.experts:
                yield f"blk.{layer}.ffn_gate_inp.weight", (self.experts, self.columns)
            for name in ("ffn_gate", "ffn_up", "ffn_down"):
                if self.experts:
                    yield f"blk.{layer}.{name}_exps.weight", (self.experts, *matrix)
                else:
                    yield f"blk.{layer}.{name}.weight", matrix
                if self.shared_expert:
                    yield f"blk.{layer}.{name}_shexp.weight", matrix
        if not self.tied:
            yield "output.weight", matrix


SHAPES = {
    "dense": Shape(),
    "gqa": Shape(layers=32, key_heads=2),
    "tied": Shape(key_heads=4, tied=True),
    "ragged": Shape(columns=576, tied=True),
    "gaps": Shape(layers=24, every=2),
    "8-experts": Shape(key_heads=2, experts=8),
    "shared-expert": Shape("qwen2moe", experts=6, shared_expert=True),
    "70b": Shape(layers=80, key_heads=1),
    "72b-without-gqa": Shape("qwen2", layers=80),
    "falcon": Shape("falcon", layers=32, key_heads=1, attention=("attn_qkv", "attn_output")),
}


def save(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_model(path, shape, **options):
    writer = gguf.GGUFWriter(path, shape.architecture, **options)
    writer.add_block_count(shape.layers)
    writer.add_context_length(64)
    writer.add_embedding_length(shape.columns)
    writer.add_feed_forward_length(shape.columns)
    writer.add_head_count(8)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_layer_norm_eps(1e-5)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(0)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(2)
    random = np.random.default_rng(1)
    for name, size in shape.tensors():
        writer.add_tensor(name, random.standard_normal(size, np.float32))
    save(writer)


def write_imatrix(path, shape):
    writer = gguf.GGUFWriter(path, "imatrix")
    writer.add_type("imatrix")
    writer.add_array("imatrix.datasets", ["wiki.txt"])
    writer.add_uint32("imatrix.chunk_count", 3)
    writer.add_uint32("imatrix.chunk_size", 64)
    random = np.random.default_rng(2)
    for name, size in shape.tensors():
        if name.startswith("blk.") and len(size) > 1:
            matrices = size[0] if len(size) == 3 else 1
            sums = random.lognormal(0, 2, (matrices, shape.columns)).astype(np.float32)
            writer.add_tensor(f"{name}.in_sum2", sums)
            writer.add_tensor(f"{name}.counts", np.full((matrices, 1), 192, np.float32))
    save(writer)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Gives the model and the imatrix of a name in SHAPES, made on first use."""
    if shutil.which("llama-quantize") is None:
        pytest.skip("llama.cpp's llama-quantize is not on PATH")

    @functools.cache
    def make(name):
        folder = tmp_path_factory.mktemp(name)
        write_model(folder / "model.gguf", SHAPES[name])
        write_imatrix(folder / "imatrix.gguf", SHAPES[name])
        return folder / "model.gguf", folder / "imatrix.gguf"

    return make


def their_plan(*words, program="llama-quantize"):
    result = subprocess.run([program, "--dry-run", *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    line = r"^\[ *\d+/ *\d+\] (\S+) +- \[.*type = +(\w+), size = [^(\n]*(?:\((\w+)\))?$"
    found = re.findall(line, result.stderr, re.MULTILINE)
    assert found
    return [(name, (new or old).upper()) for name, old, new in found]


def our_plan(assay, *words):
    plan = json.loads(run(assay.programs / "gguf-quantize", "--dry-run", "--json", *words))
    return [(tensor["name"], tensor["type"]) for tensor in plan["tensors"]]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_chooses_the_same_types(assay, files, preset):
    for name in SHAPES:
        model, imatrix = files(name)
        with_imatrix = preset in DEPEND_ON_IMATRIX or name == "gqa"
        for flags in [[], ["--imatrix", imatrix]][: 1 + with_imatrix]:
            words = [*flags, model, preset]
            assert our_plan(assay, *words) == their_plan(*words), (name, flags)


# llama-quantize rounds these, and Assay keeps them.
KEPT = re.compile(r"hc_(attn_|ffn_)?fn|compressor_ape|indexer\.proj")


@pytest.mark.parametrize("name", ["mixtral", "qwen3moe", "deepseek4", "gemma4", "gemma4-wide"])
def test_newer_architectures_get_the_same_types(assay, random_model, llama_cpp_checkout, name):
    program = llama_cpp_checkout / "build" / "bin" / "llama-quantize"
    model = assay.convert(random_model(name).folder)
    lines = [[model, preset] for preset in PRESETS]
    if name == "gemma4":
        for flag in ("--token-embedding-type", "--output-tensor-type"):
            lines.append([flag, "q8_0", model, "Q2_K"])
            lines.append([flag, "q8_0", "--tensor-type", "per_layer_token=q5_0", model, "Q2_K"])
    for words in lines:
        plans = our_plan(assay, *words), their_plan(*words, program=program)
        ours, theirs = ([row for row in plan if not KEPT.search(row[0])] for plan in plans)
        assert ours == theirs, words


def test_numbers_name_the_same_presets(assay, files):
    model, _ = files("gqa")
    for number in map(str, [0, 1, 2, 3, *range(7, 24), *range(25, 31), 32, 38]):
        assert our_plan(assay, model, number) == their_plan(model, number), number


@pytest.mark.parametrize(
    "flags",
    [
        "--pure",
        "--leave-output-tensor",
        "--leave-output-tensor --output-tensor-type q8_0",
        "--output-tensor-type q8_0",
        "--token-embedding-type Q5_0",
        "--output-tensor-type q8_0 --token-embedding-type f16",
        r"--tensor-type BLK\.[0-3]\.attn_q=q8_0 --tensor-type attn_[qk]\.=q3_k",
        "--tensor-type ffn_down=q5_1 --tensor-type attn_v=bf16",
        "--prune-layers 0,5,6",
        "--override-kv llama.attention.head_count_kv=int:1",
    ],
)
def test_flags_choose_the_same_types(assay, files, flags):
    for name in ("dense", "tied", "8-experts"):
        for preset in ("Q2_K", "Q4_K_M"):
            words = [*flags.split(), files(name)[0], preset]
            assert our_plan(assay, *words) == their_plan(*words), (name, preset)


def contents(path):
    reader = gguf.GGUFReader(path)
    keys = {name: (field.types, field.contents()) for name, field in reader.fields.items()}
    for name in ("GGUF.kv_count", "assay.receipts", "quantize.imatrix.file"):
        keys.pop(name, None)
    return keys, [(tensor.name, tensor.tensor_type) for tensor in reader.tensors]


def test_a_split_set_has_the_same_parts_and_keys(assay, files, tmp_path):
    _, imatrix = files("8-experts")
    write_model(tmp_path / "in.gguf", SHAPES["8-experts"], split_max_tensors=60)
    flags = ["--keep-split", "--imatrix", imatrix, "--exclude-weights", "attn_q"]
    flags += ["--prune-layers", "16", "--override-kv", "general.name=str:a b"]
    flags += ["--override-kv", "a=int:3", "--override-kv", "b=float:0.5"]
    flags += ["--override-kv", "c=bool:true", tmp_path / "in-00001-of-00003.gguf"]
    run("llama-quantize", *flags, tmp_path / "theirs.gguf", "Q4_K_S")
    run(assay.programs / "gguf-quantize", *flags, tmp_path / "ours.gguf", "Q4_K_S")
    for part in (1, 2, 3):
        suffix = f"-0000{part}-of-00003.gguf"
        assert contents(tmp_path / f"ours{suffix}") == contents(tmp_path / f"theirs{suffix}")


def test_each_experts_weighted_error_is_no_larger(assay, files, tmp_path):
    model, imatrix = files("8-experts")
    sums = {tensor.name: tensor.data for tensor in gguf.GGUFReader(imatrix).tensors}
    weights = {tensor.name: tensor.data for tensor in gguf.GGUFReader(model).tensors}

    def errors(program, name):
        run(program, "--imatrix", imatrix, "--pure", model, tmp_path / name, "Q3_K")
        total = np.zeros(8)
        for tensor in gguf.GGUFReader(tmp_path / name).tensors:
            if "_exps" in tensor.name:
                error = gguf.dequantize(tensor.data, tensor.tensor_type) - weights[tensor.name]
                total += (error**2 * sums[f"{tensor.name}.in_sum2"][:, None]).sum(axis=(1, 2))
        return total

    ratios = errors(assay.programs / "gguf-quantize", "a.gguf") / errors("llama-quantize", "b.gguf")
    print(ratios)
    assert ratios.max() <= 1


def test_both_forms_that_llama_imatrix_writes_are_read_alike(assay, random_model, tmp_path):
    model = assay.convert(random_model("qwen3").folder, "--type", "f32")
    (tmp_path / "text.txt").write_text(TEXT * 4)
    outputs = []
    for form in ("gguf", "dat"):
        imatrix, out = tmp_path / f"imatrix.{form}", tmp_path / f"{form}.gguf"
        flags = ["--file", tmp_path / "text.txt", "--ctx-size", "64", "--chunks", "2", "--no-ppl"]
        flags += ["--threads", "1", "--output-format", form, "--output", imatrix]
        run_llama_cpp("llama-imatrix", "--model", model, *flags)
        words = ["--imatrix", imatrix, model, out, "Q4_K_M", "--json"]
        plan = json.loads(run(assay.programs / "gguf-quantize", *words))
        assert plan["warnings"] == []
        assert str(tmp_path).encode() not in out.read_bytes()
        outputs.append(out)
    first, second = (llama_cpp_logits(out, TEXT)[1] for out in outputs)
    plain = llama_cpp_logits(assay.quantize(model, "Q4_K_M"), TEXT)[1]
    assert relative_error(first, second) < 0.5 * relative_error(first, plain)
