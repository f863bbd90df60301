"""llama.cpp loads and runs what we write."""

import pytest
import torch
from checkpoints import CONFIGS, TEXT, TOKENS
from tools import llama_cpp_logits, relative_error

import gguf


def compared_rows(name):
    """llama.cpp gives a llama no sliding window, so it is right only within the first."""
    return slice(CONFIGS[name][1].get("sliding_window"))


@pytest.mark.parametrize("name", CONFIGS)
def test_a_converted_model_gives_the_logits_of_transformers(assay, random_model, name):
    model, rows = random_model(name), compared_rows(name)
    tokens, logits = llama_cpp_logits(assay.convert(model.folder, "--type", "f32"), TEXT)
    assert tokens == TOKENS
    assert relative_error(logits[rows], model.exact_logits[rows]) < 1e-3


@pytest.mark.parametrize("preset", ["bf16", "f16", "Q8_0", "Q4_K_M", "Q2_K", "hybrid"])
@pytest.mark.parametrize("name", CONFIGS)
def test_llama_cpp_agrees_with_us(assay, random_model, name, preset):
    folder, rows = random_model(name).folder, compared_rows(name)
    quantized = "f16" not in preset
    file = assay.quantize(folder, preset) if quantized else assay.convert(folder, "--type", preset)
    _, theirs = llama_cpp_logits(file, TEXT)
    error = relative_error(assay.logits(file, TOKENS)[rows], theirs[rows])
    print(f"{name} {preset}: {error:.2e}")
    # llama.cpp rounds activations to 8 bits beside quantized weights, and to 16 beside the others.
    assert error < (0.08 if quantized else 0.02)


def test_tensors_are_lossless(assay, random_model):
    model = random_model("qwen3")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, 2)
    expected = {
        names.get_name(key, try_suffixes=[".weight"]): parameter.detach().numpy()
        for key, parameter in model.load(torch.float32).named_parameters()
    }
    tensors = gguf.GGUFReader(assay.convert(model.folder)).tensors
    assert {tensor.name for tensor in tensors} == expected.keys()
    for tensor in tensors:
        assert (gguf.dequantize(tensor.data, tensor.tensor_type) == expected[tensor.name]).all()
