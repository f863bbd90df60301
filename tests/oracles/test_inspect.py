"""gguf-inspect decodes as gguf-py does, and hashes as llama-gguf-hash does."""

import json
import subprocess

import numpy as np
import pytest
from tools import run, run_llama_cpp

import gguf
from gguf import quants

Type = gguf.GGMLQuantizationType

QUANTIZED = [kind for kind in Type if hasattr(quants, kind.name)]
NUMBERS = ["f2", "f4", "f8", "i1", "i2", "i4", "i8"]
GRIDS = [kind for kind in QUANTIZED if getattr(quants, kind.name).grid_hex]
BLOCKS = 4096


def write(path, tensors):
    """`tensors` maps each name to an array and its type, which is None for plain numbers."""
    writer = gguf.GGUFWriter(path, "test")
    for name, (array, kind) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_bytes(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def random_blocks(kind):
    return random_bytes(BLOCKS // 4, 4 * gguf.GGML_QUANT_SIZES[kind][1])


def dequantize(blocks, kind):
    with np.errstate(all="ignore"):
        return gguf.dequantize(blocks, kind)


@pytest.fixture
def inspect(assay):
    return assay.programs / "gguf-inspect"


def dump(inspect, folder, array, kind):
    model = write(folder / "model.gguf", {"w": (array, kind)})
    run(inspect, "dump", model, "w", "--out", folder / "w.npy")
    return np.load(folder / "w.npy")


def assert_same_bits(ours, theirs):
    """A NaN may have any payload."""
    assert ours.shape == theirs.shape
    numbers = ~np.isnan(theirs)
    assert numbers.mean() > 0.9
    assert (np.isnan(ours) != numbers).all()
    assert (ours.view(np.uint32) == theirs.view(np.uint32))[numbers].all()


@pytest.mark.parametrize("kind", QUANTIZED, ids=lambda kind: kind.name)
def test_random_blocks_decode_to_the_same_bits(inspect, tmp_path, kind):
    blocks = random_blocks(kind)
    assert_same_bits(dump(inspect, tmp_path, blocks, kind), dequantize(blocks, kind))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numbers_decode_to_the_nearest_float(inspect, tmp_path, dtype):
    numbers = random_bytes(64, 4096).view(dtype)
    with np.errstate(all="ignore"):
        expected = numbers.astype(np.float32)
    assert_same_bits(dump(inspect, tmp_path, numbers, None), expected)


@pytest.mark.parametrize("kind", GRIDS, ids=lambda kind: kind.name)
def test_the_random_blocks_use_every_entry_of_the_grid(kind, monkeypatch):
    """So the test above checks each grid in full. gguf-py gets a grid that marks one bit of each
    entry's index at a time, from which the index behind each weight can be read."""
    traits, blocks = getattr(quants, kind.name), random_blocks(kind)
    traits.init_grid()
    shape, entries = traits.grid.shape, traits.grid_shape[0]

    def decode_with(marks):
        monkeypatch.setattr(traits, "grid", np.repeat(marks, shape[-1]).reshape(shape))
        return dequantize(blocks, kind)

    plain = decode_with(np.ones(entries, np.float32))
    indices = np.zeros(plain.shape, int)
    for bit in range(entries.bit_length() - 1):
        marks = 1 + (np.arange(entries) >> bit & 1).astype(np.float32)
        indices |= (decode_with(marks) != plain) << bit
    assert len(np.unique(indices[np.isfinite(plain) & (plain != 0)])) == entries


def test_statistics_and_errors_are_numpys(inspect, tmp_path):
    weights = np.random.default_rng(2).standard_t(5, (600, 512)).astype(np.float32)
    blocks = gguf.quantize(weights, Type.Q4_0)
    values = gguf.dequantize(blocks, Type.Q4_0).astype(np.float64)
    exact = write(tmp_path / "a.gguf", {"w": (weights, None)})
    rounded = write(tmp_path / "b.gguf", {"w": (blocks, Type.Q4_0)})

    (stats,) = json.loads(run(inspect, "stats", rounded, "--json"))["tensors"]
    expected = [values.min(), values.max(), values.mean(), values.std(), (values == 0).sum()]
    found = [stats[key] for key in ("min", "max", "mean", "deviation", "zeros")]
    assert found == pytest.approx(expected, rel=1e-9)

    (change,) = json.loads(run(inspect, "diff", exact, rounded, "--json"))["tensors"]
    norm = np.linalg.norm(weights.astype(np.float64))
    assert change["relative_error"] == pytest.approx(np.linalg.norm(values - weights) / norm)
    assert change["max_error"] == pytest.approx(np.abs(values - weights).max())


@pytest.fixture
def hashed(tmp_path):
    """Its tensors need padding, and one is longer than the window in which we hash."""
    tensors = {
        "odd": (random_bytes(3, 34), Type.Q8_0),
        "long": (random_bytes(33, 1 << 20).view(np.float32), None),
        "last": (random_bytes(10).view(np.float16), None),
    }
    return write(tmp_path / "model.gguf", tensors)


@pytest.mark.parametrize("flags", ["", "--sha1 --no-layer", "--uuid", "--all --uuid"])
def test_manifests_are_llama_gguf_hashs(inspect, hashed, flags):
    theirs = run_llama_cpp("llama-gguf-hash", *flags.split(), hashed)
    assert run(inspect, "hash", *flags.split(), hashed) == theirs


def test_checking_gives_llama_gguf_hashs_verdicts(inspect, hashed):
    manifest = hashed.with_suffix(".txt")
    manifest.write_text(run(inspect, "hash", "--all", hashed))
    arguments = ["--check", manifest, hashed]
    assert run_llama_cpp("llama-gguf-hash", *arguments) == run(inspect, "hash", *arguments)

    with hashed.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damage")
    theirs = subprocess.run(["llama-gguf-hash", *arguments], capture_output=True)
    ours = subprocess.run([inspect, "hash", *arguments], capture_output=True)
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.returncode == 1
