"""Builds Assay in many ways, and checks that each gives the same bits. See docs/matrix.md."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from builds import BUILDS, HOST, ROOT, Build, make, sysroot
from checks import CheckError, Result, Row, check, quantized_digest

CORES = len(os.sched_getaffinity(0))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev matrix", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="builds, targets or BUILD/TARGET, with * for any part")
    add("--list", action="store_true", help="print the chosen rows and stop")
    add("--folder", type=Path, default=ROOT / "build/matrix", help="default: build/matrix")
    add("--jobs", type=int, default=CORES, help="default: one for each core")
    steps = parser.add_mutually_exclusive_group().add_argument
    steps("--build-only", action="store_true", help="leave the tools in FOLDER/bin, unchecked")
    steps("--no-build", action="store_true", help="check the builds that FOLDER/bin has")
    steps("--tools", type=Path, help="check the tools in this folder, on each target of the CPU")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def has_gpu() -> bool:
    return subprocess.run("nvidia-smi -L", shell=True, capture_output=True).returncode == 0


def matches(row: Row, pattern: str) -> bool:
    names = (row.name, row.build.name, row.target.name)
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def choose_rows(arguments: argparse.Namespace) -> list[Row]:
    folder = arguments.folder.resolve()
    rows = [
        Row(build, target, arguments.tools or folder / "bin" / build.name, sysroot(folder), 1)
        for build in ([Build("given", HOST)] if arguments.tools else BUILDS)
        for target in build.targets
    ]
    for pattern in arguments.rows:
        if not any(matches(row, pattern) for row in rows):
            raise CheckError(f"no row matches '{pattern}'; --list shows them")
    if arguments.rows:
        return [row for row in rows if any(matches(row, pattern) for pattern in arguments.rows)]
    if arguments.no_build:
        return [row for row in rows if row.tools.exists()]
    return rows if has_gpu() else [row for row in rows if not row.build.is_cuda]


def format_table(results: dict[str, Result]) -> str:
    lines = [["row", "ran on", "selftest", "goldens", "quantized", "seconds", "verdict"]]
    for name, r in results.items():
        lines.append([name, r.ran_on, r.selftest, r.goldens, r.quantized, f"{r.seconds:.0f}"])
        lines[-1].append(r.verdict)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def check_rows(rows: list[Row], jobs: int) -> int:
    first = rows[0]
    scalar = replace(first.target, device="scalar", simd="")
    expected_digest = quantized_digest(replace(first, target=scalar, threads=jobs))

    def check_row(row: Row) -> Result:
        result = check(replace(row, threads=max(1, jobs // len(rows))), expected_digest)
        print(f"{row.name}: {result.verdict}", file=sys.stderr)
        return result

    with ThreadPoolExecutor(jobs) as pool:
        results = dict(zip((row.name for row in rows), pool.map(check_row, rows), strict=True))
    for name, result in results.items():
        for problem in result.problems:
            print(f"{name}: {problem}")
    print(format_table(results))
    verdicts = {result.verdict for result in results.values()}
    return 1 if "FAIL" in verdicts or "ok" not in verdicts else 0


def main() -> int:
    arguments = parse_arguments()
    rows = choose_rows(arguments)
    if not rows:
        raise CheckError(f"{arguments.folder}/bin has no build")
    if arguments.list:
        print("\n".join(row.name for row in rows))
        return 0
    if not arguments.no_build and not arguments.tools:
        for build in dict.fromkeys(row.build for row in rows):
            print(f"building {build.name}", file=sys.stderr)
            make(build, arguments.folder.resolve(), arguments.jobs)
    return 0 if arguments.build_only else check_rows(rows, arguments.jobs)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        print(f"{error.output}{error.cmd[0]} exited with {error.returncode}", file=sys.stderr)
    except (CheckError, OSError) as error:
        print(error, file=sys.stderr)
    sys.exit(2)
