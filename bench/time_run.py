#!/usr/bin/env python3
"""Time `gguf-verify run` with the built-in suite, from the start of the process.

    bench/time_run.py 8b.gguf --device cuda

It first records a golden, which also brings the file into the page cache. Other options go to both
commands.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import in_turns, new_parser, number, print_header, print_row, run

# The starts of the lines that the program prints when it reaches each stage.
STAGES = {"Device named": "device:", "Verdict": "PASS"}


def time_stages(command: list[str | Path]) -> list[float]:
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        lines = {line: time.perf_counter() - start for line in process.stdout or []}
    total = time.perf_counter() - start
    if process.returncode != 0:
        sys.exit("".join(lines))
    marks = STAGES.values()
    return [*(next(lines[at] for at in lines if at.startswith(mark)) for mark in marks), total]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported, in seconds")
    args, options = parser.parse_known_args()
    verify = args.programs / "gguf-verify"
    with tempfile.TemporaryDirectory() as folder:
        arguments = [args.model, Path(folder, "golden.json"), *options]
        run(verify, "record", *arguments)
        (seconds,) = in_turns([lambda: time_stages([verify, "run", *arguments])], args.runs)
    print_header("Model", *STAGES, "Exit")
    print_row(args.model.stem, *map(number, seconds))


if __name__ == "__main__":
    main()
