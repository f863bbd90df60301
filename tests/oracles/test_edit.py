"""gguf-edit's files are those of llama-gguf-split and gguf-py."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from checkpoints import TEXT
from tools import llama_cpp_logits, run_llama_cpp

import gguf


@pytest.fixture(scope="module")
def model(assay, random_model):
    return assay.quantize(random_model("llama").folder, "Q4_K_M")


def parts(name):
    return sorted(name.parent.glob(f"{name.stem}-*-of-*.gguf"))


def tensors(file):
    return {tensor.name: tensor.data.tobytes() for tensor in gguf.GGUFReader(file).tensors}


@pytest.mark.parametrize("flags", [[], ["--no-tensor-first-split"]])
def test_parts_are_the_same_and_merge_either_way(assay, model, tmp_path, flags):
    flags = ["--split-max-tensors", "7", *flags]
    run_llama_cpp("llama-gguf-split", *flags, model, tmp_path / "theirs")
    ours, theirs = parts(assay.edit("split", model, *flags)), parts(tmp_path / "theirs")
    assert len(ours) > 2
    assert [part.read_bytes() for part in ours] == [part.read_bytes() for part in theirs]
    assert assay.edit("merge", theirs[-1]).read_bytes() == model.read_bytes()
    run_llama_cpp("llama-gguf-split", "--merge", ours[0], tmp_path / "merged.gguf")
    assert tensors(tmp_path / "merged.gguf") == tensors(model)


def test_llama_cpp_runs_a_set_that_is_aligned_to_4096(assay, model):
    aligned = assay.edit("set", model, "general.alignment=u32:4096")
    first = parts(assay.edit("split", aligned, "--max-tensors", "7"))[0]
    assert np.array_equal(llama_cpp_logits(first, TEXT)[1], llama_cpp_logits(model, TEXT)[1])


def test_gguf_py_reads_what_was_set(assay, model):
    values = {"u64:9007199254740993": 2**53 + 1, "f64[]:[0.1]": [0.1], 'string[]:["é"]': ["é"]}
    words = [f"key.{number}={text}" for number, text in enumerate(values)]
    fields = gguf.GGUFReader(assay.edit("set", model, *words)).fields
    assert [fields[f"key.{number}"].contents() for number in range(3)] == list(values.values())


def test_the_byte_order_is_that_of_gguf_py(assay, tmp_path):
    little = tmp_path / "little.gguf"
    writer = gguf.GGUFWriter(little, "any")
    writer.add_array("list", [1.5, 2.5])
    random = np.random.default_rng(1)
    for name in ("F32", "F16", "BF16", "Q4_0", "Q8_0", "Q4_K", "Q6_K", "MXFP4", "NVFP4"):
        kind = gguf.GGMLQuantizationType[name]
        rows = random.integers(0, 256, (3, 2 * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        writer.add_tensor(name, rows, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    big = shutil.copy(little, tmp_path / "big.gguf")
    script = [sys.executable, "-m", "gguf.scripts.gguf_convert_endian", big, "big"]
    subprocess.run(script, input=b"YES\n", capture_output=True, check=True, cwd=tmp_path)
    assert assay.edit("endian", little, "big").read_bytes() == big.read_bytes()
    assert assay.edit("endian", big, "little").read_bytes() == little.read_bytes()
