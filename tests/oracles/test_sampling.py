"""docs/sampling.md, written out again, gives our tokens and keeps what transformers keeps."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from tools import run
from transformers import (
    MinPLogitsWarper,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

MODEL = Path(__file__).parents[2] / "fixtures" / "goldens" / "hybrid.gguf"
COEFFICIENTS = [0.00132647273, 0.00967151299, 0.0555073358, 0.240222424, 0.693147004, 1]
F32 = np.float32


def split_mix(seed, index):
    z = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def log(u):
    m, e = math.frexp(u)
    if m < math.sqrt(2) / 2:
        m, e = 2 * m, e - 1
    z, s = (m - 1) / (m + 1), 0.0
    for n in range(23, 0, -2):
        s = 1 / n + s * (z * z)
    return e * math.log(2) + 2 * z * s


def kept_weights(logits, temperature, top_k, top_p, min_p):
    x = np.maximum((logits - logits.max()) * (F32(1.44269504) / F32(temperature)), F32(-32))
    whole = np.rint(x)
    power = F32(COEFFICIENTS[0])
    for coefficient in COEFFICIENTS[1:]:
        power = power * (x - whole) + F32(coefficient)
    weights = np.ldexp(power, whole.astype(np.int32) + 30).astype(np.int64)
    order = np.argsort(-logits, kind="stable")[: top_k or None]
    sums = np.cumsum(weights[order])
    order = order[: np.searchsorted(sums, math.ceil(top_p * sums[-1])) + 1]
    least = max(1, math.ceil(min_p * 2**30))
    return {int(token): int(weights[token]) for token in order if weights[token] >= least}


def choose(weights, seed, position):
    stream = split_mix(seed, position)

    def time(token):
        return -log((split_mix(stream, token) >> 11 | 1) * 2.0**-53) / weights[token]

    return min(sorted(weights), key=time)


@pytest.mark.parametrize(
    "settings", [(1.3, 0, 1, 0), (2, 5, 1, 0), (1, 0, 0.9, 0), (1, 0, 1, 0.1), (0.8, 40, 0.9, 0.02)]
)
def test_the_documented_sampler(assay, settings):
    temperature, top_k, top_p, min_p = settings
    names = ["--temperature", "--top-k", "--top-p", "--min-p"]
    flags = [f"{name}={value}" for name, value in zip(names, settings, strict=True)]
    command = [assay.programs / "gguf-verify", "generate", MODEL, "--prompt", "It was", "--json"]
    reply = json.loads(run(*command, "--max-tokens=60", "--seed=11", *flags))
    tokens = reply["prompt_tokens"] + reply["reply_tokens"]
    logits = assay.logits(MODEL, tokens)
    warpers = [
        TemperatureLogitsWarper(float(temperature)),
        TopKLogitsWarper(top_k or logits.shape[1]),
        TopPLogitsWarper(top_p),
        MinPLogitsWarper(min_p),
    ]
    assert len(reply["reply_tokens"]) == 60
    for position in range(len(reply["prompt_tokens"]), len(tokens)):
        weights = kept_weights(logits[position - 1], *settings)
        assert tokens[position] == choose(weights, 11, position)
        scores = torch.tensor(logits[position - 1 : position], dtype=torch.float64)
        for warper in warpers:
            scores = warper(None, scores)
        ours = np.zeros(logits.shape[1])
        ours[list(weights)] = list(weights.values())
        assert np.abs(ours / ours.sum() - scores.softmax(-1)[0].numpy()).sum() < 1e-5
