"""The files of `mix` and the ds4 presets are what other engines expect, and the plan says so."""

import json
import struct
import subprocess

import numpy as np
import pytest
from checkpoints import TEXT, TOKENS
from test_dialects import DIALECTS, FLASH, rewrite
from tools import llama_cpp_logits, position_errors, relative_error, run

import gguf

SURFACES = ["gate", "up", "down"]


def read_table(table, magic, levels):
    """Yields a name, its shape as experts x rows x columns, and its codebooks."""
    assert table[:8] == magic + b"\0"
    at = 16
    for _ in range(struct.unpack_from("<I", table, 8)[0]):
        fields = struct.unpack_from("<7I" if levels == 4 else "<6I", table, at)
        experts, rows, columns, *counts = fields[-5:]
        assert counts == [2, levels]
        at += 4 * len(fields)
        flags = b"\1" * experts + (bytes(experts) if levels == 8 else b"")
        assert table[at : at + len(flags)] == flags
        books = np.frombuffer(table, "<u2", 2 * levels * experts, at + len(flags))
        at += len(flags) + books.nbytes
        name = f"blk.{fields[0]}.ffn_{SURFACES[fields[1] if levels == 4 else 2]}_exps.weight"
        books = (books.astype(np.uint32) << 16).view(np.float32).reshape(experts, 2, levels)
        yield name, (experts, rows, columns), books
    assert at == len(table)


def decode(blocks, books, bits):
    """`blocks` is experts x blocks x bytes."""
    planes = np.unpackbits(blocks[..., :-2], axis=-1, bitorder="little")
    codes = planes.reshape(len(books), -1, 16, bits) @ (1 << np.arange(bits))
    meta = blocks[..., -2:].reshape(len(books), -1, 1).astype(int)
    exponent, mantissa = meta >> 3 & 15, meta & 7
    assert exponent.min() > 0 and (meta & 127).max() < 127
    levels = books[np.arange(len(books))[:, None, None], meta >> 7, codes]
    return (8 + mantissa) * 2.0 ** (exponent - 11) * levels


@pytest.mark.parametrize("name", ["deepseek4", "qwen3moe"])
def test_the_experts_decode_to_the_checkpoints(assay, random_model, monkeypatch, name):
    """The reader above is written from lucebox's format alone."""
    folder = random_model(name).folder
    original = gguf.GGUFReader(assay.convert(folder, "--type", "f32"))
    weights = {tensor.name: tensor.data for tensor in original.tensors if "_exps" in tensor.name}
    # The gguf package reads the keys, but does not know these types.
    monkeypatch.setattr(gguf.GGUFReader, "_build_tensors", lambda *_: None)
    file = assay.quantize(folder, "mix")
    reader = gguf.GGUFReader(file)
    listing = json.loads(run(assay.programs / "gguf-inspect", file, "--json"))
    offsets = {tensor["name"]: tensor["offset"] for tensor in listing["tensors"]}
    assert reader.fields["general.file_type"].contents() == 119
    for key, magic, bits, bound in [("p4mix", b"P4MIXv1", 3, 0.14), ("gumix", b"GUMIXs1", 2, 0.29)]:
        table = bytes(reader.fields[f"{name}.{key}.sidecar"].contents())
        for tensor, shape, books in read_table(table, magic, 1 << bits):
            assert (np.diff(books) > 0).all()
            size = 4 * bits + 2
            blocks = np.fromfile(file, np.uint8, np.prod(shape) // 32 * size, "", offsets[tensor])
            decoded = decode(blocks.reshape(shape[0], -1, size), books, bits).reshape(shape)
            assert relative_error(decoded, weights.pop(tensor)) < bound
    assert not weights


@pytest.mark.parametrize("name", ["deepseek4-hashed", "mixtral"])
def test_it_runs_as_its_decoded_weights_do(assay, random_model, name):
    file = assay.quantize(random_model(name).folder, "mix")
    decoded = assay.quantize(file, "COPY", "--allow-requantize", "--tensor-type", "_exps=f32")
    errors = position_errors(assay.logits(file, TOKENS), assay.logits(decoded, TOKENS))
    assert np.median(errors) < 0.05  # Only the quantized experts meet rounded activations.


def runs(assay, engine, *words):
    plan = json.loads(run(assay.programs / "gguf-quantize", "--dry-run", "--json", *words))
    return {verdict["name"]: verdict["runs"] for verdict in plan["engines"]}[engine]


@pytest.mark.parametrize("dialect", [*DIALECTS, "lucebox"])
def test_a_mended_header_means_the_same(assay, random_model, llama_results, tmp_path, dialect):
    tool = llama_results("deepseek4")
    usual = assay.convert(random_model("deepseek4").folder)
    other = rewrite(usual, tmp_path / "other.gguf", *DIALECTS.get(dialect, [dict.fromkeys(FLASH)]))
    if dialect == "lucebox":
        usual = rewrite(usual, tmp_path / "usual.gguf", FLASH)
        assert not runs(assay, "llama.cpp", other, "COPY")
        with pytest.raises(AssertionError, match="key not found"):
            llama_cpp_logits(other, TEXT, tool)
    assert runs(assay, "llama.cpp", other, "ds4-q2") and runs(assay, "lucebox", other, "ds4-q2")
    files = [assay.quantize(file, "ds4-q2") for file in (usual, other)]
    assert np.array_equal(*(assay.logits(file, TOKENS) for file in files))
    assert np.array_equal(*(llama_cpp_logits(file, TEXT, tool)[1] for file in files))


def test_the_plan_knows_the_runtimes_architectures(assay, random_model):
    model = assay.convert(random_model("llama").folder)

    def named(architecture):
        return ["--override-kv", f"general.architecture=str:{architecture}", model, "COPY"]

    unknown = assay.quantize(model, "COPY", *named("unknown")[:2])
    command = [assay.programs / "gguf-verify", "generate", unknown, "--prompt", "a"]
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    assert not runs(assay, "Assay", *named("unknown"))
    for architecture in refusal.split("Assay runs ")[1].strip().split(", "):
        assert runs(assay, "Assay", *named(architecture)), architecture
