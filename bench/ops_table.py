#!/usr/bin/env python3
"""Print each weight type's matrix product as a share of its ceiling, worst type first.

    bench/ops_table.py --device cuda --rows 14336 --int-tops 1979 --float-tops 989
    bench/ops_table.py --device cpu --simd AVX2 --plain

A product takes at least the time to read its weights at the measured bandwidth (b), and the time
for its arithmetic at the peak rate (a). The longer is its ceiling. A peak that is not given is the
best rate that any type of that kind reached. Other options go to ops_bench.
"""

from collections import defaultdict
from typing import Any

from harness import benchmarks, new_parser, number, print_header, print_row

FLOAT_TYPES = {"F32", "F16", "BF16"}


def kind_of(weight_type: str) -> str:
    return "float" if weight_type in FLOAT_TYPES else "int"


def main() -> None:
    parser = new_parser(__doc__)
    for kind in ("int", "float"):
        parser.add_argument(f"--{kind}-tops", type=float, help="10^12 operations per second")
    parser.add_argument("--types", nargs="+", type=str.upper, default=[], help="by default all")
    args, options = parser.parse_known_args()
    wanted = f"--benchmark_filter=^Project/({'|'.join(args.types) or '.*'})/"
    report = benchmarks(args.programs / "ops_bench", wanted, *options)

    products: dict[str, dict[str, Any]] = defaultdict(dict)
    peaks: dict[str, float] = {}
    for entry in report["benchmarks"]:
        _, weight_type, batch = entry["name"].split("/")[:3]
        products[weight_type][batch.removeprefix("tokens:")] = entry
        kind = kind_of(weight_type)
        given = getattr(args, f"{kind}_tops")
        peaks[kind] = given * 1e12 if given else max(peaks.get(kind, 0), entry["flops"])
    if unknown := set(args.types) - set(products):
        parser.error(f"ops_bench has no type {', '.join(sorted(unknown))}")
    bandwidth = float(report["context"]["bandwidth"])
    shares = {
        weight_type: [
            max(
                (entry["bytes"] / bandwidth, "b"),
                (entry["flops"] / peaks[kind_of(weight_type)], "a"),
            )
            for entry in batches.values()
        ]
        for weight_type, batches in products.items()
    }

    ceilings = [f"{number(peak / 1e12)} {kind} TOPS" for kind, peak in peaks.items()]
    print(f"{report['context']['device']}: {number(bandwidth / 1e9)} GB/s, {', '.join(ceilings)}\n")
    print_header("Type", *(f"Batch {batch}" for batch in next(iter(products.values()))))
    for weight_type, row in sorted(shares.items(), key=lambda item: min(item[1])):
        print_row(weight_type, *(f"{share:.0%} {bound}" for share, bound in row))


if __name__ == "__main__":
    main()
