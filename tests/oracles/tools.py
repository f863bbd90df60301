"""Runs our programs and llama.cpp's."""

import itertools
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import gguf


def run(*command):
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-3000:]
    return result.stdout.decode()


def relative_error(logits, reference):
    return float(np.linalg.norm(logits - reference) / np.linalg.norm(reference))


def position_errors(logits, reference):
    return np.linalg.norm(logits - reference, axis=1) / np.linalg.norm(reference, axis=1)


class Assay:
    def __init__(self, programs, scratch):
        self.programs = programs
        self.paths = (scratch / str(number) for number in itertools.count())

    def convert(self, folder, *flags):
        out = next(self.paths)
        run(self.programs / "gguf-convert", folder, out, *flags)
        return out

    def quantize(self, folder, preset, *flags):
        out = next(self.paths).with_suffix(".gguf")
        run(self.programs / "gguf-quantize", *flags, folder, out, preset)
        return out

    def edit(self, command, model, *words):
        out = next(self.paths).with_suffix(".gguf")
        run(self.programs / "gguf-edit", command, model, out, *words)
        return out

    def logits(self, model, tokens, *flags):
        ids, out = next(self.paths), next(self.paths)
        ids.write_text(" ".join(map(str, tokens)))
        run(self.programs / "gguf-verify", "logits", model, "--tokens", ids, "--out", out, *flags)
        return np.fromfile(out, "<f4").reshape(len(tokens), -1)

    def tokenize(self, model, text):
        file = next(self.paths)
        file.write_bytes(text.encode())
        ids = run(self.programs / "gguf-verify", "tokenize", model, "--file", file)
        return [int(token) for token in ids.split()]


def run_llama_cpp(tool, *arguments):
    if shutil.which(tool) is None:
        pytest.skip(f"llama.cpp's {tool} is not on PATH")
    return run(tool, *arguments)


def llama_cpp_divergence(model, base, *flags):
    """llama-perplexity's figures by name, each with its error."""
    # It can exit before its log is written, one time in five on a busy machine.
    for _ in range(30):
        words = ["--model", model, "--kl-divergence", "--kl-divergence-base", base, *flags]
        lines = run_llama_cpp("llama-perplexity", *words)
        if "Same top p:" in lines:
            break
    found = re.findall(r"^(\S[^:\n]*?) *: +(-?[\d.]+)(?: ± +([\d.]+))?", lines, re.MULTILINE)
    return {
        " ".join(name.split()): (float(value), float(error or 0)) for name, value, error in found
    }


def llama_cpp_logits(model, text, tool="llama-results"):
    """The tokens of the text, and a row of logits for each."""
    out = model.with_suffix(".results")
    flags = [
        "--ctx-size",
        "512",
        "--threads",
        "1",
        "--flash-attn",
        "off",
        "-ctk",
        "f32",
        "-ctv",
        "f32",
        "--no-escape",
    ]
    run_llama_cpp(tool, "--model", model, "--prompt", text, "--output", out, *flags)
    tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(out).tensors}
    return tensors["tokens"].tolist(), tensors["logits"].reshape(len(tensors["tokens"]), -1)


def llama_cpp_tokenize(model, text):
    file = model.with_suffix(".txt")
    file.write_bytes(text.encode())
    flags = ["--ids", "--no-escape", "--log-disable"]
    return json.loads(run_llama_cpp("llama-tokenize", "--model", model, "--file", file, *flags))
