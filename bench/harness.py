"""What the scripts of this folder share: running programs, timing them and printing tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path | int]
CORES = len(os.sched_getaffinity(0))


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--programs",
        type=absolute,
        default=Path(__file__).resolve().parent.parent / "build/bin",
        help="the folder of Assay's programs (default: build/bin)",
    )
    return parser


def absolute(path: str) -> Path:
    return Path(path).resolve()


@dataclass
class Result:
    out: str
    err: str
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Command) -> Result:
    """Ends the script, with the program's last words, if that fails."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err)
        except OSError as error:
            sys.exit(f"cannot run {command[0]}: {error.strerror}")
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        output, errors = (file.read().decode(errors="replace") for file in (out, err))
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{errors[-2000:]}")
    return Result(output, errors, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run(*command: str | Path | int) -> str:
    return measure(command).out


def run_json(*command: str | Path | int) -> Any:
    return json.loads(run(*command))


def benchmarks(program: Path, *options: str | Path) -> Any:
    """The report of one of the C++ benchmark programs."""
    output = run(program, "--benchmark_format=json", "--benchmark_min_time=0.1", *options)
    if not output:
        sys.exit(f"{program.name} has no such benchmark")
    report = json.loads(output)
    for entry in report["benchmarks"]:
        if entry.get("error_occurred"):
            sys.exit(f"{entry['name']}: {entry['error_message']}")
    return report


def in_turns(trials: Sequence[Callable[[], Sequence[float]]], runs: int) -> list[list[float]]:
    """The medians of each trial's figures. Trials take turns, so that all meet the same load."""
    rounds = [[trial() for trial in trials] for _ in range(runs)]
    return [
        [statistics.median(figures) for figures in zip(*results, strict=True)]
        for results in zip(*rounds, strict=True)
    ]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: object) -> None:
    """Starts a Markdown table."""
    print_row(*cells)
    print("|" + "---|" * len(cells))
