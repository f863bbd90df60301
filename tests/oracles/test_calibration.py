"""By llama-perplexity's score, a calibrated file beats llama-quantize's of the same size."""

import pytest
from checkpoints import FIXTURE
from tools import llama_cpp_divergence, run, run_llama_cpp

CHUNKS = ["--ctx-size", "128", "--threads", "1"]


def sampled_text(assay, model, path, seeds):
    flags = ["--prompt", "It was", "--max-tokens", "250", "--temperature", "0.9"]
    verify = assay.programs / "gguf-verify"
    path.write_text("".join(run(verify, "generate", model, *flags, f"--seed={s}") for s in seeds))
    return path


@pytest.mark.parametrize("preset", ["Q2_K", "Q4_K_M"])
def test_less_divergence_at_no_more_bytes(assay, tmp_path, preset):
    model = assay.convert(FIXTURE, "--type", "f32")
    seen = sampled_text(assay, model, tmp_path / "seen.txt", range(32))
    unseen = sampled_text(assay, model, tmp_path / "unseen.txt", range(100, 106))
    imatrix, peer, base = (tmp_path / name for name in ("imatrix.gguf", "peer.gguf", "base.kld"))
    verify = assay.programs / "gguf-verify"
    run(verify, "imatrix", model, "--file", seen, *CHUNKS, "--process-output", "--out", imatrix)
    run(verify, "kld", model, "--file", unseen, *CHUNKS, "--save-base", base)
    run_llama_cpp("llama-quantize", "--imatrix", imatrix, model, peer, preset)
    flags = ["--calibration-text", seen, "--calibration-context", "128"]
    ours = assay.quantize(model, f"--target-size={peer.stat().st_size}", *flags)
    assert ours.stat().st_size <= peer.stat().st_size
    scores = [llama_cpp_divergence(file, base, *CHUNKS)["Mean KLD"][0] for file in (ours, peer)]
    assert scores[0] < 0.7 * scores[1]
