#!/usr/bin/env python3
"""Measures how far Assay's and llama.cpp's arithmetic each stray from float64.

For each GGUF file, transformers runs the dequantized weights in float64. The figures are the mean
KL divergence of each engine's logits from that run. Exits with 1 if ours is more than 1.1 times
llama.cpp's on any file. Needs the packages of tests/oracles/requirements.txt, and accelerate.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from harness import absolute, new_parser, run
from transformers import AutoModelForCausalLM

import gguf

LIMIT = 1.1
PASSAGE_CHARACTERS = 2000


def trimmed(programs: Path, model: Path, text: str) -> str:
    """llama-results aborts unless the number of tokens is a multiple of four."""
    while len(run(programs / "gguf-verify", "tokenize", model, f"--prompt={text}").split()) % 4:
        text = text[:-3]
    return text


def peer_logits(peer: Path, model: Path, text: str, scratch: Path) -> tuple[list[int], np.ndarray]:
    """The text's tokens and their logits, with llama.cpp's default cache and attention."""
    out = scratch / "peer.gguf"
    flags = ["--ctx-size", "2048", "--no-escape"]
    run(peer / "llama-results", "--model", model, "--prompt", text, "--output", out, *flags)
    tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(out).tensors}
    return tensors["tokens"].tolist(), tensors["logits"]


def our_logits(programs: Path, model: Path, tokens: list[int], scratch: Path) -> np.ndarray:
    ids, out = scratch / "ids.txt", scratch / "ours.f32"
    ids.write_text(" ".join(map(str, tokens)))
    run(programs / "gguf-verify", "logits", model, "--tokens", ids, "--out", out, "--force")
    return np.fromfile(out, "<f4")


def divergences(exact_log_p: torch.Tensor, logits: np.ndarray) -> list[float]:
    log_q = torch.from_numpy(logits).reshape(exact_log_p.shape).double().log_softmax(-1)
    return (exact_log_p.exp() * (exact_log_p - log_q)).sum(-1).tolist()


def measure(args: argparse.Namespace, model: Path, passages: list[str]) -> tuple[list, list]:
    """Our divergence and the peer's, at each position."""
    exact = AutoModelForCausalLM.from_pretrained(
        model.parent, gguf_file=model.name, dtype=torch.float32
    ).double()
    ours: list[float] = []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for passage in passages:
            text = trimmed(args.programs, model, passage)
            tokens, logits = peer_logits(args.peer, model, text, Path(folder))
            log_p = exact(torch.tensor([tokens])).logits[0].log_softmax(-1)
            theirs += divergences(log_p, logits)
            ours += divergences(log_p, our_logits(args.programs, model, tokens, Path(folder)))
    return ours, theirs


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--peer", type=absolute, required=True, help="the folder of llama-results")
    parser.add_argument("--passages", type=int, default=4, help="of 2,000 characters each")
    args = parser.parse_args()
    text = args.text.read_text(encoding="utf-8-sig")
    starts = range(0, len(text), max(len(text) // args.passages, 1))[: args.passages]
    passages = [text[start : start + PASSAGE_CHARACTERS] for start in starts]

    print("model,tokens,assay_kld,llama_cpp_kld,ratio")
    worst = 0.0
    for model in args.models:
        ours, theirs = measure(args, model, passages)
        ratio = sum(ours) / sum(theirs)
        worst = max(worst, ratio)
        means = f"{np.mean(ours):.3g},{np.mean(theirs):.3g}"
        print(f"{model.name},{len(ours)},{means},{ratio:.3f}", flush=True)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
