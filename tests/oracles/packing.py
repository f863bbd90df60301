"""Stores random checkpoints as their publishers do: in FP8 and FP4, with scales."""

import json
import re

import torch
from checkpoints import copy_tokenizer
from designs import DEEPSEEK4
from safetensors.torch import load_file, save_file

_BLOCK = 128
_FP4_SIZES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def read_tensors(folder):
    return {
        k: v for file in sorted(folder.glob("*.safetensors")) for k, v in load_file(file).items()
    }


def write_checkpoint(folder, config, tensors):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    copy_tokenizer(folder)
    return folder


def _uneven(scales):
    """Random blocks have nearly the same peak, which would hide a scale of the wrong one."""
    return scales * 2.0 ** torch.randint(0, 3, scales.shape)


def _fp8(matrix, powers_of_two):
    rows, columns = matrix.shape
    blocks = matrix.float().view(rows // _BLOCK, _BLOCK, columns // _BLOCK, _BLOCK)
    scales = _uneven(blocks.abs().amax(dim=(1, 3)) / 448)
    if powers_of_two:
        scales = scales.log2().ceil().exp2()
    codes = (blocks / scales[:, None, :, None]).to(torch.float8_e4m3fn)
    return codes.view(rows, columns), scales


def _fp4(matrix):
    blocks = matrix.float().view(len(matrix), -1, 32)
    scales = (blocks.abs().amax(dim=2) / 6).log2().ceil().exp2()
    scaled = (blocks / scales[..., None]).flatten(1)
    codes = torch.bucketize(scaled.abs(), (_FP4_SIZES[1:] + _FP4_SIZES[:-1]) / 2) + 8 * (scaled < 0)
    return (codes[:, 0::2] | codes[:, 1::2] << 4).to(torch.uint8).view(torch.int8), scales


def _quantization(**settings):
    usual = dict(quant_method="fp8", fmt="e4m3", activation_scheme="dynamic")
    return dict(quantization_config=usual | dict(weight_block_size=[_BLOCK, _BLOCK]) | settings)


def pack_fp8(source, folder):
    """As Qwen does it: every projection in FP8, with arbitrary scales."""
    torch.manual_seed(0)
    tensors = read_tensors(source)
    for name in [name for name in tensors if re.search(r"(_proj|\.w\d)\.weight$", name)]:
        tensors[name], tensors[f"{name}_scale_inv"] = _fp8(tensors[name], powers_of_two=False)
    config = json.loads((source / "config.json").read_text())
    return write_checkpoint(folder, config | _quantization(), tensors)


def pack_like_deepseek(source, folder, expert_dtype):
    """DeepSeek's own names, types and config. Its base model has FP8 experts and float scales."""
    torch.manual_seed(0)
    tensors = {}
    for name, tensor in read_tensors(source).items():
        name = name.removeprefix("model.").replace("embed_tokens", "embed")
        name = name.replace("hc_head.hc_", "hc_head_").replace(".attn.norm.", ".attn.kv_norm.")
        if re.search(r"(attn\.w(q_a|kv|o_a|o_b)|wq_b|\.w\d)\.weight$", name):
            fp4 = ".experts." in name and expert_dtype == "fp4"
            tensor, scales = _fp4(tensor) if fp4 else _fp8(tensor, powers_of_two=True)
            scale_type = torch.float8_e8m0fnu if expert_dtype == "fp4" else torch.float32
            tensors[name.removesuffix("weight") + "scale"] = scales.to(scale_type)
        elif not name.endswith(("weight", "tid2eid")):
            tensor = tensor.float()
        tensors[name] = tensor
    tensors["mtp.0.enorm.weight"] = tensors["norm.weight"].clone()
    config = DEEPSEEK4 | _quantization(scale_fmt="ue8m0")
    config |= dict(model_type="deepseek_v4", architectures=["DeepseekV4ForCausalLM"])
    config |= dict(expert_dtype=expert_dtype, num_nextn_predict_layers=1)
    config["compress_ratios"] = [*config["compress_ratios"], 0]
    return write_checkpoint(folder, config, tensors)
