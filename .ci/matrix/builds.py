"""The matrix's builds, and how each is made."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ["gguf-convert", "gguf-quantize", "gguf-verify"]
ARM64_PACKAGES = [
    *("libabsl-dev", "libcli11-dev", "libcurl4-openssl-dev", "libhwy-dev", "libpcre2-dev"),
    *("libssl-dev", "libtomlplusplus-dev", "libutf8proc-dev", "libxxhash-dev", "libzstd-dev"),
    "nlohmann-json3-dev",
]


@dataclass(frozen=True)
class Target:
    """One way to run a build."""

    name: str
    device: str = "cpu"
    simd: str = ""
    plain: bool = False
    emulated_cpu: str = ""


@dataclass(frozen=True)
class Build:
    name: str
    targets: tuple[Target, ...]
    options: tuple[str, ...] = ()
    is_slow: bool = False
    is_cross: bool = False
    is_cuda: bool = False
    needs_ptx: bool = False


SCALAR = Target("scalar", device="scalar")
X86 = (
    Target("AVX3_DL", simd="AVX3_DL"),
    Target("AVX3", simd="AVX3"),
    Target("AVX2", simd="AVX2"),
    Target("AVX2-plain", simd="AVX2", plain=True),
)
NEON = (Target("NEON"), Target("NEON-plain", plain=True))
HOST = (*(X86 if platform.machine() == "x86_64" else NEON), SCALAR)
# The Cortex-A53 is Armv8.0, so it also shows that nothing newer is run unasked.
EMULATED = (
    Target("NEON", emulated_cpu="neoverse-n1"),
    Target("NEON-plain", emulated_cpu="cortex-a53"),
    Target("scalar", device="scalar", emulated_cpu="cortex-a53"),
)


def cpu_build(name: str, compiler: str, flags: str) -> Build:
    options = (f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_CXX_FLAGS_RELEASE={flags}")
    return Build(name, HOST, options, is_slow=flags == "-O0")


def cuda_build(name: str, architectures: str) -> Build:
    return Build(
        name,
        (Target("cuda", device="cuda"),),
        (f"-DASSAY_CUDA_ARCHITECTURES={architectures}",),
        is_cuda=True,
        needs_ptx=architectures.endswith("-virtual"),
    )


BUILDS = [
    cpu_build("gcc-O3", "g++", "-O3 -DNDEBUG"),
    cpu_build("clang-O3", "clang++", "-O3 -DNDEBUG"),
    cpu_build("gcc-O0", "g++", "-O0"),
    cpu_build("clang-O0", "clang++", "-O0"),
    Build(
        "aarch64",
        EMULATED,
        (f"--toolchain={ROOT}/cmake/Aarch64.cmake",),
        is_slow=True,
        is_cross=True,
    ),
    cuda_build("sm_90a", "90a-real"),
    cuda_build("sm_90", "90-real"),
    cuda_build("ptx_75", "75-virtual"),
    cuda_build("ptx_80", "80-virtual"),
    cuda_build("unnamed", ""),
]


def sysroot(folder: Path) -> Path:
    return folder / "arm64" / "root"


def call(*command: str | Path) -> None:
    """Shows a command's output only if it fails."""
    environment = {name: value for name, value in os.environ.items() if name != "CUDAARCHS"}
    subprocess.run(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    )


def fetch_sysroot(folder: Path) -> None:
    """Unpacks Debian's arm64 libraries, with a state of apt's that leaves the system's alone."""
    root = sysroot(folder)
    if root.exists():
        return
    state = root.with_name("apt")
    for name in ("lists", "archives"):
        (state / name / "partial").mkdir(parents=True, exist_ok=True)
    settings = [
        *("APT::Architecture=arm64", "APT::Architectures=arm64", "Debug::NoLocking=1"),
        *(f"Dir::State={state}", "Dir::State::status=/dev/null", f"Dir::Cache={state}"),
    ]
    apt = ["apt-get", "--yes", *(f"-o{setting}" for setting in settings)]
    call(*apt, "update")
    call(*apt, "install", "--download-only", "--no-install-recommends", *ARM64_PACKAGES)
    unpacked = state / "unpacked"
    for package in sorted(state.glob("archives/*.deb")):
        call("dpkg-deb", "--extract", package, unpacked)
    for link in [path for path in unpacked.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(unpacked / target.relative_to("/"), link.parent))
    unpacked.rename(root)


def make(build: Build, folder: Path, jobs: int) -> None:
    """Leaves the tools in folder/bin/NAME, which is all that a CUDA row needs elsewhere."""
    tools = folder / "bin" / build.name
    shutil.rmtree(tools, ignore_errors=True)
    options = [*build.options, "-DASSAY_TESTS=OFF", f"-DASSAY_CUDA={int(build.is_cuda)}"]
    if build.is_cross:
        fetch_sysroot(folder)
        options.append(f"-DCMAKE_SYSROOT={sysroot(folder)}")
    # The CUDA builds differ only in device code, so they take turns with one set of host objects.
    objects = folder / "objects" / ("cuda" if build.is_cuda else build.name)
    call("cmake", "-S", ROOT, "-B", objects, "-G", "Ninja", *options)
    call("cmake", "--build", objects, "--parallel", str(jobs), "--target", *TOOLS)
    tools.mkdir(parents=True)
    strip = "aarch64-linux-gnu-strip" if build.is_cross else "strip"
    for tool in TOOLS:
        call(strip, "-o", tools / tool, objects / "bin" / tool)
