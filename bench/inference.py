#!/usr/bin/env python3
"""Print tokens per second for models of real shapes, at a short and at a deep context.

    bench/inference.py /dev/shm --device cuda
    bench/inference.py shapes --shapes llama-1b gemma4-e4b --keep

A shape's file is made in FOLDER unless it is there already, and one that was made is removed after
its turn. The largest takes 59 GB. Other options go to `gguf-verify bench`. Beside a rate of
decoding stands its share of the device's bandwidth.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import new_parser, number, print_header, print_row, run, run_json

SHAPES = {
    "llama-8b": "llama-8b",
    "qwen3-30b-a3b": "qwen3-30b-a3b",
    "v4-flash-128": "v4-flash --experts 128",
    "v4-flash-128-mix": "v4-flash --experts 128 --routed mix",
    "llama-1b": "llama-1b",
    "gemma4-e4b": "gemma4-e4b",
}
QUICK = {"llama-tiny": "llama-tiny"}


@contextmanager
def shape_file(folder: Path, shape: str, keep: bool) -> Iterator[Path]:
    path = folder / f"{shape}.gguf"
    partial = path.with_suffix(".part")
    made = not path.exists()
    try:
        if made:
            maker = Path(__file__).with_name("make_shape_model.py")
            run(sys.executable, maker, *(SHAPES | QUICK)[shape].split(), partial)
            partial.rename(path)
        yield path
    finally:
        if made:
            (partial if keep or partial.exists() else path).unlink(missing_ok=True)


def sweep(bench: list[str | Path], depths: str, repeat: int) -> Any:
    report = run_json(*bench, "--depths", depths, "--repeat", repeat, "--json")
    if len(report.get("expert_owners", [])) > 1:
        print(f"{bench[2]}: the experts are split across owners", file=sys.stderr)
    return report


def cells(prefill: Any, decode: Any) -> list[str]:
    share = f"{decode['bandwidth_share']:.0%}"
    return [number(prefill["prefill_tps"]), f"{number(decode['gen_tps'])} ({share})"]


def time_shape(args: argparse.Namespace, model: Path, options: list[str]) -> list[str]:
    """Two loads, so that the short figures come from a context as small as a user's would be."""
    bench = [args.programs / "gguf-verify", "bench", model, *options]
    short = sweep(bench, "2048,4", args.repeat)
    deep = ["", ""] if args.short else cells(*sweep(bench, "30720,32768,32776", 1)["rows"][1:])
    return [*cells(*short["rows"]), *deep, f"{short['device']}, {number(short['bandwidth'] / 1e9)}"]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES | QUICK, default=list(SHAPES))
    parser.add_argument("--keep", action="store_true", help="keep the files that are made")
    parser.add_argument("--short", action="store_true", help="leave out the deep figures")
    parser.add_argument("--repeat", type=int, default=3, help="runs for each short figure")
    args, options = parser.parse_known_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print_header("Shape", "Prefill", "Decode", "Deep prefill", "Deep decode", "Device, GB/s")
    for shape in args.shapes:
        with shape_file(args.folder, shape, args.keep) as model:
            print_row(f"`{shape}`", *time_shape(args, model, options))


if __name__ == "__main__":
    main()
