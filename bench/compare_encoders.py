#!/usr/bin/env python3
"""Print each encoder's speed and error on one thread, with those of a libggml in brackets.

    bench/compare_encoders.py --libggml llama.cpp/build/bin/libggml-base.so --simd AVX2

Speed is million weights per second. Error is relative RMSE on Gaussian weights of deviation 0.02,
weighted where there is an imatrix, which is log-normal. Each side draws its own. Needs PyPI's gguf.
"""

import ctypes
import timeit
from pathlib import Path

import numpy as np
from harness import absolute, benchmarks, new_parser, number, print_header, print_row

import gguf

ROWS, COLUMNS = 32, 4096
TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
TYPES += " IQ3_S IQ3_XXS IQ2_S IQ2_XS IQ2_XXS"


def peer_figures(ggml: ctypes.CDLL, name: str, weighted: bool) -> tuple[float, float]:
    """The types that need an imatrix get equal importances in place of none."""
    kind = gguf.GGMLQuantizationType[name]
    rng = np.random.default_rng(1)
    weights = rng.normal(0, 0.02, (ROWS, COLUMNS)).astype(np.float32)
    importances = rng.lognormal(0, float(weighted), COLUMNS).astype(np.float32)
    blocks = np.zeros(gguf.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)
    needed = weighted or ggml.ggml_quantize_requires_imatrix(int(kind))
    arguments = [int(kind), weights.ctypes, blocks.ctypes, *map(ctypes.c_int64, (0, ROWS, COLUMNS))]
    arguments.append(importances.ctypes if needed else None)
    timer = timeit.Timer(lambda: ggml.ggml_quantize_chunk(*arguments))
    timer.timeit(1)  # The first call builds tables.
    count, seconds = timer.autorange()
    errors = gguf.dequantize(blocks, kind) - weights
    error = ((importances * errors**2).sum() / (importances * weights**2).sum()) ** 0.5
    return weights.size * count / seconds, float(error)


def our_figures(programs: Path, benchmark: str) -> tuple[float, float]:
    entry = benchmarks(programs / "encode_bench", f"--benchmark_filter=^{benchmark}$")[
        "benchmarks"
    ][0]
    return entry["items_per_second"], entry["error_percent"] / 100


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--libggml", type=absolute, required=True, help="a libggml-base.so")
    parser.add_argument("--simd", default="[^/]*", help="such as AVX2; by default the best")
    parser.add_argument("--types", nargs="+", choices=TYPES.split(), default=TYPES.split())
    args = parser.parse_args()
    ggml = ctypes.CDLL(str(args.libggml))
    ggml.ggml_quantize_requires_imatrix.restype = ctypes.c_bool
    print_header("Type", "Error", "Speed", "Error, imatrix", "Speed, imatrix")
    for name in args.types:
        cells = []
        for suffix in ("", "/imatrix"):
            speed, error = our_figures(args.programs, f"cpu_{args.simd}/{name}/fast{suffix}")
            peer_speed, peer_error = peer_figures(ggml, name, weighted=bool(suffix))
            cells.append(f"{number(error)} ({number(peer_error)})")
            cells.append(f"{number(speed / 1e6)} ({number(peer_speed / 1e6)})")
        print_row(name, *cells)


if __name__ == "__main__":
    main()
