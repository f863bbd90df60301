#!/usr/bin/env python3
"""Time gguf-verify beside builds of llama-bench on the CPU, with the same file and threads.

    bench/compare_cpu.py model.gguf --peer llama.cpp=llama.cpp/build/bin/llama-bench \\
        --peer "ik=ik_llama.cpp/build/bin/llama-bench -rtr 1"

A peer is NAME=COMMAND, perhaps with options. In brackets is Assay's rate over the peer's.
Other options go to `gguf-verify bench`: `--simd AVX2 --plain` meets peers built for AVX2 alone.
The machine must be idle: llama-bench slows down many times over when it shares a core.
"""

import argparse
import shlex
from functools import partial
from pathlib import Path

from harness import CORES, in_turns, new_parser, number, print_header, print_row, run_json


def parse_peer(text: str) -> tuple[str, list[str]]:
    name, _, command = text.partition("=")
    if not command.strip():
        raise argparse.ArgumentTypeError("write it as NAME=COMMAND")
    return name, shlex.split(command)


def time_ours(args: argparse.Namespace, model: Path, options: list[str]) -> list[float]:
    """llama-bench decodes from an empty context, and 1 is the nearest depth to that."""
    command = [args.programs / "gguf-verify", "bench", model, "--device", "cpu", "--json"]
    command += ["--threads", args.threads, "--depths", f"{args.prefill},1"]
    prefill, decode = run_json(*command, "--gen-tokens", args.decode, *options)["rows"]
    return [prefill["prefill_tps"], decode["gen_tps"], decode["bandwidth_share"]]


def time_peer(args: argparse.Namespace, model: Path, command: list[str]) -> list[float]:
    sizes = ["-p", args.prefill, "-n", args.decode, "-t", args.threads]
    prefill, decode = run_json(*command, "-m", model, *sizes, "-r", 1, "-o", "json")
    return [prefill["avg_ts"], decode["avg_ts"]]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--peer", type=parse_peer, action="append", required=True)
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--prefill", type=int, default=512, help="tokens")
    parser.add_argument("--decode", type=int, default=64, help="tokens")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    args, options = parser.parse_known_args()
    print_header("Model", "Program", "Prefill", "Decode")
    for model in args.models:
        trials = [partial(time_ours, args, model, options)]
        trials += [partial(time_peer, args, model, command) for _, command in args.peer]
        (*ours, share), *peers = in_turns(trials, args.runs)
        decode = f"{number(ours[1])}, {share:.0%} of the bandwidth"
        print_row(model.stem, "Assay", number(ours[0]), decode)
        for (name, _), rates in zip(args.peer, peers, strict=True):
            pairs = zip(ours, rates, strict=True)
            print_row("", name, *(f"{number(peer)} ({own / peer:.2f})" for own, peer in pairs))


if __name__ == "__main__":
    main()
