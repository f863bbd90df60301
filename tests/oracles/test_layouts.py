"""However a model is stored, it gives the same file, or the weights that transformers reads."""

import json

import pytest
import torch
from checkpoints import copy_tokenizer, load
from designs import DESIGNS
from packing import pack_fp8, pack_like_deepseek, read_tensors, write_checkpoint

import gguf


def read_config(folder):
    return json.loads((folder / "config.json").read_text())


def decoded(file):
    """Each tensor's values, and its type."""
    return {
        tensor.name: (
            tensor.data
            if tensor.tensor_type == gguf.GGMLQuantizationType.I32
            else gguf.dequantize(tensor.data, tensor.tensor_type),
            tensor.tensor_type.name,
        )
        for tensor in gguf.GGUFReader(file).tensors
    }


@pytest.mark.parametrize("name", ["mixtral-odd", "qwen3moe-odd", "deepseek4", "deepseek4-odd"])
def test_fused_experts_and_the_modules_own_names(assay, random_model, tmp_path, name):
    model = random_model(name)
    model.load(torch.float32).save_pretrained(tmp_path, save_original_format=False)
    copy_tokenizer(tmp_path)
    assert any(key.endswith("experts.gate_up_proj") for key in read_tensors(tmp_path))
    usual = assay.convert(model.folder, "--type", "f32")
    assert assay.convert(tmp_path).read_bytes() == usual.read_bytes()


@pytest.mark.parametrize(
    "name", [name for name in DESIGNS if name.startswith(("deepseek", "gemma4-", "qwen"))]
)
def test_the_publishers_spelling_of_the_config(assay, random_model, tmp_path, name):
    folder = random_model(name).folder
    model_type, settings = DESIGNS[name]
    assert settings.keys() - read_config(folder).keys()
    other = write_checkpoint(tmp_path, dict(model_type=model_type) | settings, read_tensors(folder))
    assert assay.convert(other).read_bytes() == assay.convert(folder).read_bytes()


def test_gemma4_without_its_towers_and_with_unread_keys(assay, random_model, tmp_path):
    folder = random_model("gemma4").folder
    whole = read_tensors(folder)
    assert {"vision_tower", "audio_tower"} < {name.split(".")[1] for name in whole}
    text = {k.replace("language_model.", ""): v for k, v in whole.items() if "language_model" in k}
    for part in ("k_proj", "v_proj", "k_norm"):
        own = text[f"model.layers.2.self_attn.{part}.weight"]
        text[f"model.layers.4.self_attn.{part}.weight"] = own.clone()
    other = write_checkpoint(tmp_path, read_config(folder)["text_config"], text)
    assert assay.convert(other).read_bytes() == assay.convert(folder).read_bytes()


def assert_weights_of_transformers(assay, packed, scratch):
    """Gives each tensor's type. On a CPU, transformers decodes a checkpoint as it loads."""
    model = load(packed, torch.float32)
    config = read_config(packed)
    del config["quantization_config"]
    tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    expected = decoded(assay.convert(write_checkpoint(scratch, config, tensors)))
    found = decoded(assay.convert(packed))
    assert found.keys() == expected.keys()
    assert [name for name in found if (found[name][0] != expected[name][0]).any()] == []
    return {name: kind for name, (_, kind) in found.items()}


@pytest.mark.parametrize("name", ["qwen3", "llama3", "qwen3moe", "mixtral"])
def test_fp8_with_block_scales(assay, random_model, tmp_path, name):
    packed = pack_fp8(random_model(name).folder, tmp_path / "packed")
    types = assert_weights_of_transformers(assay, packed, tmp_path / "plain")
    assert (types["token_embd.weight"], types["blk.0.attn_q.weight"]) == ("BF16", "F32")


@pytest.mark.parametrize(("experts", "expected"), [("fp4", "MXFP4"), ("fp8", "BF16")])
def test_deepseeks_own_packing(assay, random_model, tmp_path, experts, expected):
    packed = pack_like_deepseek(random_model("deepseek4").folder, tmp_path / "packed", experts)
    types = assert_weights_of_transformers(assay, packed, tmp_path / "plain")
    assert types["blk.0.ffn_down_exps.weight"] == expected
    assert types["blk.0.attn_q_b.weight"] == "BF16"
    assert types["blk.0.ffn_gate_tid2eid.weight"] == "I32"
