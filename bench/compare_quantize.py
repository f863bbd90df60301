#!/usr/bin/env python3
"""Compare gguf-quantize with llama-quantize on one model: time, memory, types and errors.

    bench/compare_quantize.py model-bf16.gguf --peer /path/to/llama.cpp/build/bin

--errors decodes both results with PyPI's gguf. --text scores both with the peer's llama-perplexity.
Without --peer it times gguf-quantize alone.
"""

import argparse
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from harness import CORES, Command, absolute, in_turns, measure, new_parser
from peer_scores import divergence, write_base

FIELDS = ("wall_seconds", "cpu_seconds", "peak_mib")


def usage(command: Command, output: Path) -> list[float]:
    output.unlink(missing_ok=True)
    result = measure(command)
    return [getattr(result, field) for field in FIELDS]


def compare_speed(commands: list[Command], outputs: list[Path], runs: int) -> None:
    trials = [partial(usage, *pair) for pair in zip(commands, outputs, strict=True)]
    for field, ours, *peers in zip(FIELDS, *in_turns(trials, runs), strict=True):
        beside = "".join(f"  peer {peer:9.3f}  peer/ours {peer / ours:6.1f}" for peer in peers)
        print(f"  {field:<16} ours {ours:9.3f}{beside}")


def compare_errors(model: Path, outputs: list[Path]) -> None:
    import gguf  # Only this option needs it.

    source, ours, peer = (
        {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
        for path in (model, *outputs)
    )
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for name, tensor in source.items():
        kind = ours[name].tensor_type
        if kind != peer[name].tensor_type:
            print(f"  {name}: ours is {kind.name}, the peer's {peer[name].tensor_type.name}")
        elif kind != tensor.tensor_type:
            weights, *decoded = (
                gguf.dequantize(t.data, t.tensor_type) for t in (tensor, ours[name], peer[name])
            )
            for i, values in enumerate([*(d - weights for d in decoded), weights]):
                sums[kind.name][i] += float((values * values).sum(dtype="float64"))
    for name, (our_error, peer_error, energy) in sorted(sums.items()):
        print_pair(f"{name} rel. RMSE", (our_error / energy) ** 0.5, (peer_error / energy) ** 0.5)


def print_pair(label: str, ours: float, peer: float) -> None:
    print(f"  {label:<16} ours {ours:9.5f}  peer {peer:9.5f}  ours/peer {ours / peer:6.3f}")


def parse_arguments() -> argparse.Namespace:
    parser = new_parser(__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file of F32, F16 or BF16 weights")
    parser.add_argument("--peer", type=absolute, help="the folder of llama-quantize")
    parser.add_argument("--imatrix", type=Path, help="an importance matrix for both")
    parser.add_argument("--presets", nargs="+", default=["Q4_K_M", "Q2_K"])
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--scratch", type=Path, help="where outputs go, such as /dev/shm")
    parser.add_argument("--errors", action="store_true", help="compare the weights' errors")
    parser.add_argument("--text", type=Path, help="compare KL divergence on this text")
    parser.add_argument("--chunks", type=int, default=16)
    args = parser.parse_args()
    if (args.errors or args.text) and not args.peer:
        parser.error("--errors and --text need --peer")
    return args


def main() -> None:
    args = parse_arguments()
    ours = [args.programs / "gguf-quantize", "--device", args.device, "--effort", args.effort]
    programs = [ours, [args.peer / "llama-quantize"]] if args.peer else [ours]
    imatrix = ["--imatrix", args.imatrix] if args.imatrix else []
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        outputs = [Path(folder, "ours.gguf"), Path(folder, "peer.gguf")][: len(programs)]
        base = Path(folder, "logits")
        if args.text:
            write_base(args.peer, args.model, base, args.text, args.chunks, args.threads)
        for preset in args.presets:
            print(f"{args.model.name} to {preset}, {args.threads} threads")
            commands: list[Command] = [
                [*program, *imatrix, args.model, output, preset, str(args.threads)]
                for program, output in zip(programs, outputs, strict=True)
            ]
            compare_speed(commands, outputs, args.runs)
            if args.errors:
                # Apart, because a child's peak memory starts from that of this process.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(compare_errors, args.model, outputs).result()
            if args.text:
                scores = [divergence(args.peer, path, base, args.threads) for path in outputs]
                print_pair("KL divergence", *scores)


if __name__ == "__main__":
    main()
