"""Converted models give the logits that transformers gives."""

import json
import re
import shutil

import pytest
from checkpoints import CONFIGS, TOKENS, logits_of
from tools import relative_error

# A dropped feature must give this many times the error that the comparison allows.
MARGIN = 2


def allowed_error(model):
    return relative_error(model.bf16_logits, model.exact_logits)


@pytest.mark.parametrize("name", CONFIGS)
def test_logits_are_as_close_to_float64_as_a_bf16_run(assay, random_model, name):
    model = random_model(name)
    error = relative_error(assay.logits(assay.convert(model.folder), TOKENS), model.exact_logits)
    print(f"{name}: error {error:.2e}, BF16 transformers {allowed_error(model):.2e}")
    assert error <= allowed_error(model)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_dropped_norm_or_bias_would_fail(random_model, name):
    model = random_model(name)
    kinds = {
        re.sub(r".*\.\d+\.", "", key)
        for key, parameter in model.load().named_parameters()
        if parameter.dim() == 1
    }
    for kind in sorted(kinds):
        damaged = model.load()
        for key, parameter in damaged.named_parameters():
            if key.endswith(kind):
                parameter.data.fill_(0 if kind.endswith("bias") else 1)
        error = relative_error(logits_of(damaged), model.exact_logits)
        assert error > MARGIN * allowed_error(model), kind


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("llama", dict(rms_norm_eps=1e-6)),
        ("llama3", dict(rope_parameters=dict(rope_type="default", rope_theta=5e4))),
        ("llama-linear", dict(rope_parameters=dict(rope_type="default", rope_theta=1e4))),
        ("mistral", dict(sliding_window=None)),
        ("mistral", dict(sliding_window=101)),
        ("qwen2", dict(rope_parameters=dict(rope_type="default", rope_theta=1e4))),
    ],
)
def test_a_dropped_setting_would_fail(random_model, name, settings):
    model = random_model(name)
    error = relative_error(logits_of(model.load(**settings)), model.exact_logits)
    assert error > MARGIN * allowed_error(model)


@pytest.mark.parametrize("name", ["llama3", "llama-linear", "qwen2"])
def test_the_older_config_spelling_gives_the_same_file(assay, random_model, tmp_path, name):
    folder = random_model(name).folder
    older = shutil.copytree(folder, tmp_path / "older")
    config = json.loads((older / "config.json").read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    rope["type"] = rope.pop("rope_type")
    config["rope_scaling"] = None if rope["type"] == "default" else rope
    (older / "config.json").write_text(json.dumps(config))
    assert assay.convert(older).read_bytes() == assay.convert(folder).read_bytes()
