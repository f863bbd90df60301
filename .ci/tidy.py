"""Runs clang-tidy over the C++ sources of a configured build.

Nearly all of clang-tidy's time goes to library headers, so the sources of a folder are checked as
one unit. CUDA sources are left out, because Debian's clang cannot parse a current toolkit.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# One instruction set is enough to lint code that is written once for all of them.
COMMON_FLAGS = ["-std=c++20", "-w", "-DHWY_COMPILE_ONLY_STATIC"]


@dataclass
class Source:
    path: Path
    flags: list[str]


def preprocessor_flags(command: str) -> list[str]:
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [word for word in words if word.startswith(("-D", "-I", "-isystem"))]


def read_units(build: Path, folders: list[Path]) -> list[list[Source]]:
    units: dict[Path, dict[Path, Source]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path.suffix == ".cc" and any(path.is_relative_to(folder) for folder in folders):
            # Highway's dispatch macros can be set up only once in a unit.
            alone = "foreach_target.h" in path.read_text()
            source = Source(path, preprocessor_flags(entry["command"]))
            units[path if alone else path.parent][path] = source
    return sorted((list(unit.values()) for unit in units.values()), key=len, reverse=True)


def check(unit: list[Source]) -> str:
    """Returns clang-tidy's findings, or nothing if there are none."""
    flags = dict.fromkeys(flag for source in unit for flag in source.flags)
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{source.path}"\n' for source in unit)
        joined.flush()
        main = unit[0].path if len(unit) == 1 else joined.name
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(main)]
        result = subprocess.run(
            [*command, "--", *COMMON_FLAGS, *flags], capture_output=True, text=True, check=False
        )
    if "[clang-diagnostic-error]" in result.stdout and len(unit) > 1:
        # Two files may use one private name, which is fine when they are compiled apart.
        print(f"{unit[0].path.parent}: names clash in one unit, so it is split", file=sys.stderr)
        half = len(unit) // 2
        return check(unit[:half]) + check(unit[half:])
    return "" if result.returncode == 0 else result.stdout + result.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("folders", type=Path, nargs="*", default=[ROOT], help="default: all")
    arguments = parser.parse_args()
    units = read_units(arguments.build, [folder.resolve() for folder in arguments.folders])
    if not units:
        parser.error("the build has no C++ sources there")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(check, units))
    print(findings or f"clang-tidy: {sum(map(len, units))} sources pass")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
