"""What the matrix checks on each row."""

import hashlib
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from builds import ROOT, Build, Target

FIXTURES = ROOT / "fixtures"
GOLDENS = sorted((FIXTURES / "goldens").glob("*.json"))
# Those of the models that are 32 wide. The others take minutes in a build that is unoptimized or
# emulated, so only its usual target runs them.
SMALL_GOLDENS = [path for path in GOLDENS if path.name.startswith(("deepseek4", "gemma4"))]
USUAL_TARGETS = ("AVX2", "NEON")
QUANTIZATIONS = [
    ("tiny-llama", "hybrid"),
    ("tiny-llama", f"--recipe={FIXTURES}/goldens/mixed.toml"),
    ("tiny-moe", "mix"),
]
# The only errors that excuse a row. Any other with this exit code is a device that failed.
UNAVAILABLE = 3
EXCUSES = {
    "there is no instruction set": "not on this CPU",
    "this build has code for GPU architectures": "refuses this GPU",
}


class CheckError(Exception):
    pass


@dataclass
class Result:
    verdict: str = "ok"
    ran_on: str = ""
    selftest: str = ""
    goldens: str = ""
    quantized: str = ""
    seconds: float = 0
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Row:
    build: Build
    target: Target
    tools: Path
    sysroot: Path
    threads: int

    @property
    def name(self) -> str:
        return f"{self.build.name}/{self.target.name}"

    def run(self, tool: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        target = self.target
        command: list[str | Path] = [self.tools / tool, *arguments, f"--threads={self.threads}"]
        if target.emulated_cpu:
            command[:0] = ["qemu-aarch64", "-L", self.sysroot, "-cpu", target.emulated_cpu]
        if tool != "gguf-convert":
            command.append(f"--device={target.device}")
            command += [f"--simd={target.simd}"] if target.simd else []
        if tool == "gguf-verify" and target.plain:
            command.append("--plain")
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def require(self, tool: str, *arguments: str | Path) -> None:
        done = self.run(tool, *arguments)
        if done.returncode != 0:
            output = (done.stdout + done.stderr).strip()
            raise CheckError(f"{tool} exited with {done.returncode}:\n{output}")


def quantized_digest(row: Row) -> str:
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory() as scratch:
        for index, (checkpoint, plan) in enumerate(QUANTIZATIONS):
            model = Path(scratch, f"{index}.gguf")
            row.require("gguf-quantize", FIXTURES / checkpoint, model, plan)
            digest.update(model.read_bytes())
    return digest.hexdigest()[:12]


def check_selftest(row: Row, result: Result) -> None:
    done = row.run("gguf-verify", "selftest", "--json")
    for message, excuse in EXCUSES.items():
        if done.returncode == UNAVAILABLE and message in done.stderr:
            result.verdict = excuse
            return
    if done.returncode not in (0, 1) or not done.stdout:
        raise CheckError(f"selftest exited with {done.returncode}:\n{done.stderr.strip()}")
    report = json.loads(done.stdout)
    groups = report["groups"]
    failed = [f"{group['name']}: {group['problem']}" for group in groups if not group["passed"]]
    result.ran_on = report.get("gpu_code", report["device"])
    result.selftest = f"{len(groups) - len(failed)}/{len(groups)}"
    result.problems += failed
    if row.build.needs_ptx and not report["compiled_from_ptx"]:
        result.problems.append("the GPU did not run code from PTX")


def model_of(golden: Path, row: Row, scratch: Path) -> Path:
    """A golden is named after its model, perhaps with a suffix. One is of a checkpoint."""
    if golden.stem == "bf16":
        row.require("gguf-convert", FIXTURES / "tiny-llama", scratch / "bf16.gguf")
        return scratch / "bf16.gguf"
    model = golden.with_suffix(".gguf")
    return model if model.exists() else model.with_stem(golden.stem.rpartition("-")[0])


def check_goldens(row: Row, result: Result) -> None:
    is_brief = row.build.is_slow and row.target.name not in USUAL_TARGETS
    goldens = SMALL_GOLDENS if is_brief else GOLDENS
    passed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for index, golden in enumerate(goldens):
            batch = f"--batch={127 if index % 2 else 2048}"
            try:
                row.require(
                    "gguf-verify", "run", model_of(golden, row, Path(scratch)), golden, batch
                )
                passed += 1
            except CheckError as error:
                result.problems.append(f"{golden.name}: {error}")
    result.goldens = f"{passed}/{len(goldens)}"


def check(row: Row, expected_digest: str) -> Result:
    result = Result()
    start = time.monotonic()
    try:
        check_selftest(row, result)
        if result.verdict != "ok":
            return result
        check_goldens(row, result)
        result.quantized = quantized_digest(row)
        if result.quantized != expected_digest:
            result.problems.append(f"the quantized files are not those of {expected_digest}")
    except (CheckError, OSError) as error:
        result.problems.append(str(error))
    result.seconds = time.monotonic() - start
    if result.problems:
        result.verdict = "FAIL"
    return result
