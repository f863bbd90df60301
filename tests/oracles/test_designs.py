"""Mixtures of experts and Gemma 4 give the logits of transformers, and every feature counts."""

import re

import pytest
import torch
from agreement import assert_agree, would_fail
from checkpoints import TOKENS, logits_of, weights_of
from designs import DESIGNS
from transformers.models.deepseek_v4 import modeling_deepseek_v4 as deepseek


@pytest.mark.parametrize("name", DESIGNS)
def test_logits_are_those_of_float64_transformers(assay, random_model, name):
    model = random_model(name)
    file = assay.convert(model.folder)
    logits = assay.logits(file, TOKENS, "--device", "cpu")
    assert_agree(name, logits, model.exact_logits)
    assert (assay.logits(file, TOKENS, "--device", "scalar", "--batch", "7") == logits).all()


def _neutral(kind):
    """The value at which a tensor does nothing, or None for a matrix."""
    if kind.endswith("sinks"):
        return -1e4
    if kind.endswith(("bias", "base", "fn")):
        return 0
    return 1 if kind.endswith(("norm.weight", "scale", "scalar")) else None


@pytest.mark.parametrize("name", ["mixtral", "qwen3moe", "deepseek4", "gemma4"])
def test_a_dropped_norm_bias_or_sink_would_fail(random_model, name):
    model = random_model(name)
    damaged = model.load()
    kinds = {}
    for key, tensor in weights_of(damaged).items():
        kinds.setdefault(re.sub(r".*\.\d+\.", "", key), []).append(tensor)
    unnoticed = []
    for kind, tensors in kinds.items():
        if _neutral(kind) is None:
            continue
        kept = [tensor.data for tensor in tensors]
        for tensor in tensors:
            tensor.data = torch.full_like(tensor, _neutral(kind))
        if not would_fail(name, logits_of(damaged), model.exact_logits):
            unnoticed.append(kind)
        for tensor, data in zip(tensors, kept, strict=True):
            tensor.data = data
    assert unnoticed == []


def _compress_rope(**settings):
    return lambda config: config.rope_parameters["compress"].update(settings)


def _set(**settings):
    return lambda config: config.update(settings)


def _rotate_whole_heads(config):
    config.rope_parameters["full_attention"]["partial_rotary_factor"] = 1.0


CHANGES = {
    "one expert more": ("mixtral", _set(num_experts_per_tok=3)),
    "a wider window": ("mixtral-odd", _set(sliding_window=101)),
    "weights not normalized": ("qwen3moe", _set(norm_topk_prob=False)),
    "weights normalized": ("qwen3moe-odd", _set(norm_topk_prob=True)),
    "a wider window in V4": ("deepseek4-hashed", _set(sliding_window=9)),
    "no selection": ("deepseek4", _set(index_topk=512)),
    "one row more": ("deepseek4", _set(index_topk=25)),
    "half of Sinkhorn's rounds": ("deepseek4-hashed", _set(hc_sinkhorn_iters=10)),
    "one round fewer": ("deepseek4-odd", _set(hc_sinkhorn_iters=1)),
    "Sinkhorn's epsilon": ("deepseek4-odd", _set(hc_eps=1e-6)),
    "the norms' epsilon": ("deepseek4-odd", _set(rms_norm_eps=1e-6)),
    "no routed scale": ("deepseek4", _set(routed_scaling_factor=1.0)),
    "other scores": ("deepseek4", _set(scoring_func="sigmoid")),
    "no YaRN": ("deepseek4", _compress_rope(factor=1.0)),
    "YaRN's magnitude": ("deepseek4", _compress_rope(attention_factor=None)),
    "YaRN's usual fast end": ("deepseek4-odd", _compress_rope(beta_fast=32)),
    "YaRN's usual slow end": ("deepseek4-odd", _compress_rope(beta_slow=1)),
    "one base": ("deepseek4-hashed", _compress_rope(rope_theta=1e4)),
    "no softcap": ("gemma4", _set(final_logit_softcapping=None)),
    "the usual softcap": ("gemma4-keys-as-values", _set(final_logit_softcapping=30.0)),
    "a wider window in Gemma": ("gemma4-wide", _set(sliding_window=130)),
    "whole heads rotated": ("gemma4-wide", _rotate_whole_heads),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_setting_would_fail(random_model, change):
    name, apply = CHANGES[change]
    model = random_model(name)
    config = model.config()
    apply(config.get_text_config())
    assert would_fail(name, logits_of(model.load(config=config)), model.exact_logits)


@pytest.mark.parametrize("module", ["experts", "shared_experts"])
@pytest.mark.parametrize("dropped", ["gate", "up"])
def test_a_dropped_clamp_would_fail(random_model, monkeypatch, module, dropped):
    model = random_model("deepseek4")
    damaged = model.load()
    clamp = torch.Tensor.clamp

    def clamp_but_one(values, min=None, max=None):
        # Only this module has the limit, and only the up projection is limited from below.
        if max is not marked or (min is None) != (dropped == "gate"):
            return clamp(values, min, max)
        return values

    marked = torch.tensor(damaged.config.swiglu_limit, dtype=torch.float64)
    for layer in damaged.model.layers:
        getattr(layer.mlp, module).limit = marked
    exact = model.exact_logits
    monkeypatch.setattr(torch.Tensor, "clamp", clamp_but_one)
    assert would_fail("deepseek4", logits_of(damaged), exact)


@pytest.mark.parametrize("ratio", [4, 128])
def test_a_compressed_row_seen_one_token_late_would_fail(random_model, monkeypatch, ratio):
    model = random_model("deepseek4-hashed")
    forward = deepseek.DeepseekV4Compressor.forward

    def late(compressor, *arguments, **options):
        rows, visible = forward(compressor, *arguments, **options)
        if compressor.compress_rate == ratio:
            visible[:, 1:] = visible[:, :-1].clone()
        return rows, visible

    exact = model.exact_logits
    monkeypatch.setattr(deepseek.DeepseekV4Compressor, "forward", late)
    assert would_fail("deepseek4-hashed", logits_of(model.load()), exact)
