"""KL divergence, as llama-perplexity scores it."""

import re
import sys
from pathlib import Path

from harness import measure

CONTEXT = 512


def perplexity(peer: Path, model: Path, base: Path, threads: int, *flags: str | Path | int) -> str:
    command: list[str | Path | int] = [peer / "llama-perplexity", "-m", model, "-t", threads]
    result = measure([*command, "-c", CONTEXT, "-b", CONTEXT, "--kl-divergence-base", base, *flags])
    return result.out + result.err


def write_base(peer: Path, model: Path, base: Path, text: Path, chunks: int, threads: int) -> None:
    perplexity(peer, model, base, threads, "-f", text, "--chunks", chunks)


def divergence(peer: Path, model: Path, base: Path, threads: int) -> float:
    # It can exit before its log is written.
    for _ in range(10):
        report = perplexity(peer, model, base, threads, "--kl-divergence")
        if found := re.search(r"Mean +KLD: +(\S+)", report):
            return float(found[1])
    sys.exit("llama-perplexity printed no mean KL divergence")
