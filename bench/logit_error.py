#!/usr/bin/env python3
"""Print the relative error of unquantized logits against transformers in float64.

    bench/logit_error.py path/to/checkpoint --text wiki.txt

Beside Assay's stands that of transformers in BF16. Needs what accuracy.py does.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from accuracy import our_logits
from harness import new_parser, print_header, print_row, run
from transformers import AutoModelForCausalLM


def reference_logits(checkpoint: str, tokens: list[int], dtype: torch.dtype) -> np.ndarray:
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=dtype)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits.double().numpy().ravel()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--tokens", type=int, default=300, help="how many of the text's")
    args = parser.parse_args()
    print_header("Model", "Assay", "transformers in BF16")
    for checkpoint in args.checkpoints:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.gguf")
            run(args.programs / "gguf-convert", checkpoint, model)
            ids = run(args.programs / "gguf-verify", "tokenize", model, "--file", args.text).split()
            tokens = list(map(int, ids[: args.tokens]))
            ours = our_logits(args.programs, model, tokens, Path(folder))
        exact = reference_logits(checkpoint, tokens, torch.float64)
        errors = (
            np.linalg.norm(logits - exact) / np.linalg.norm(exact)
            for logits in (ours, reference_logits(checkpoint, tokens, torch.bfloat16))
        )
        print_row(checkpoint, *(f"{error:.1e}" for error in errors))


if __name__ == "__main__":
    main()
