#!/usr/bin/env python3
"""Time hashing, splitting, merging and tokenizing beside llama.cpp's tools, as whole commands.

    bench/compare_files.py model.gguf --peer llama.cpp/build/bin --scratch /dev/shm

The figures are seconds of CPU time with a warm cache. --libggml also compares opening the file, in
microseconds within one process.
"""

import argparse
import ctypes
import shutil
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from harness import (
    Command,
    absolute,
    benchmarks,
    in_turns,
    measure,
    new_parser,
    number,
    print_header,
    print_row,
    run,
)


class OpenOptions(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


def opening_microseconds(args: argparse.Namespace) -> list[float]:
    ggml = ctypes.CDLL(str(args.libggml))
    ggml.gguf_init_from_file.restype = ctypes.c_void_p
    path, options = bytes(args.model), OpenOptions(True, None)

    def open_and_close() -> None:
        file = ggml.gguf_init_from_file(path, options)
        if file is None:
            sys.exit(f"libggml cannot open {args.model}")
        ggml.gguf_free(ctypes.c_void_p(file))

    (ours,) = benchmarks(args.programs / "open_bench", args.model)["benchmarks"]
    count, seconds = timeit.Timer(open_and_close).autorange()
    return [ours["real_time"], 1e6 * seconds / count]


def jobs(args: argparse.Namespace, first_part: Path, out: Path) -> dict[str, list[Command]]:
    model, inspect, edit = args.model, args.programs / "gguf-inspect", args.programs / "gguf-edit"
    hasher, splitter = args.peer / "llama-gguf-hash", args.peer / "llama-gguf-split"
    found: dict[str, list[Command]] = {
        "start": [[inspect, "--help"], [hasher, "--help"]],
        "hash": [[inspect, "hash", model], [hasher, model]],
        "hash --sha256": [[inspect, "hash", "--sha256", model], [hasher, "--sha256", model]],
        "split": [[edit, "split", model, out], [splitter, model, out]],
        "merge": [[edit, "merge", first_part, out], [splitter, "--merge", first_part, out]],
    }
    if args.text:
        found["tokenize"] = [
            [args.programs / "gguf-verify", "tokenize", model, "--file", args.text],
            [args.peer / "llama-tokenize", "--model", model, "--file", args.text, "--ids"],
        ]
    return found


def cpu_seconds(command: Command, outputs: Path) -> list[float]:
    outputs.mkdir()
    seconds = measure(command).cpu_seconds
    shutil.rmtree(outputs)
    return [seconds]


def print_pair(job: str, ours: float, peer: float) -> None:
    print_row(job, number(ours), number(peer), number(peer / ours))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--peer", type=absolute, required=True, help="the folder of its tools")
    parser.add_argument("--libggml", type=absolute, help="a libggml-base.so")
    parser.add_argument("--text", type=Path, help="a text to tokenize")
    parser.add_argument("--scratch", type=Path, help="where outputs go")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    args = parser.parse_args()
    print_header("Job", "Assay", "Peer", "Ratio")
    if args.libggml:
        print_pair("open, µs", *opening_microseconds(args))
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        run(args.peer / "llama-gguf-split", args.model, Path(folder, "part"))
        outputs = Path(folder, "outputs")
        for job, commands in jobs(args, min(Path(folder).iterdir()), outputs / "out").items():
            trials = [partial(cpu_seconds, command, outputs) for command in commands]
            (ours,), (peer,) = in_turns(trials, args.runs)
            print_pair(job, ours, peer)


if __name__ == "__main__":
    main()
