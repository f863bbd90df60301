"""`audit` passes a real llama-server, and catches the faults that are planted in it."""

import shutil
import signal
import threading
import xml.etree.ElementTree as ET
from pathlib import Path

import engine_lab as lab
import pytest

pytestmark = pytest.mark.skipif(
    shutil.which("llama-server") is None, reason="llama.cpp's llama-server is not on PATH"
)

FIXTURES = Path(__file__).parents[2] / "fixtures"
# The fixtures are trained, so their replies are UTF-8, but they have no template of their own.
CHATML = ("--chat-template", "chatml")


@pytest.fixture(scope="module")
def model(assay):
    return assay.quantize(FIXTURES / "tiny-llama", "Q4_K_M")


@pytest.fixture(scope="module")
def server(model):
    with lab.llama_server(model, *CHATML) as started:
        yield started


@pytest.fixture(scope="module")
def audit(assay, model):
    def run(url, *flags, longest=500, file=model):
        flags += ("--chat-format", "chatml", "--longest-prompt", str(longest))
        return lab.audit(assay.programs, file, url, *flags)

    return run


@pytest.fixture(scope="module")
def faults(assay, model, server):
    file = lab.damage(assay.programs, model, model.with_suffix(".bad"), "blk.1.ffn_down.weight")
    with lab.llama_server(file, *CHATML) as damaged:
        yield lab.planted_faults(*(lab.remembering(lab.forward(one)) for one in (server, damaged)))


def problems(report):
    checks = [report["engine"], *report["cases"]]
    return {check["name"]: check["problems"][0] for check in checks if check["problems"]}


def test_no_false_alarm_in_100_cases(audit, model):
    experts = FIXTURES / "goldens" / "moe-hybrid.gguf"
    settings = [
        (model, "-ub 2048", 2200, ["--strict"]),
        (model, "-b 64 -ub 64", 500, ["--strict", "--no-logprobs"]),
        (model, "-fa off -ctk f32 -ctv f32", 140, ["--strict", "--no-stream"]),
        (model, "-ctk q8_0 -ctv q8_0", 500, ["--strict", "--api", "completions"]),
        (model, "-ctk q4_0 -ctv q4_0", 500, []),
        (experts, "-ub 1", 140, ["--strict", "--api", "chat"]),
        (experts, "-ub 7 -ctk bf16 -ctv bf16", 140, ["--strict"]),
        (experts, "-ctk q5_1 -ctv q5_1", 500, ["--no-logprobs"]),
    ]
    cases = 0
    for file, setting, longest, flags in settings:
        with lab.llama_server(file, *CHATML, *setting.split()) as server:
            code, report = audit(server.url, *flags, longest=longest, file=file)
        assert code == 0, (setting, report)
        assert all(case["scored_tokens"] >= 22 and not case["notes"] for case in report["cases"])
        assert (report["overall"]["mean_drift"] is None) == ("--no-logprobs" in flags)
        cases += len(report["cases"])
    assert cases >= 100


@pytest.mark.parametrize("text_only", [False, True])
@pytest.mark.parametrize(
    ("fault", "verdict", "spared"),
    [
        ("garbage", "wrong-token", None),
        ("empty replies", "empty", None),
        ("garbage after long prompts", "tokens pass, and those from", "prompt-136"),
        ("garbage on second turns", "only later turns fail", "prompt-500"),
        ("a damaged tensor", "drift", None),
        ("a damaged tensor after long prompts", "", "prompt-136"),
        ("a damaged tensor on second turns", "only later turns fail", "prompt-500"),
    ],
)
def test_a_planted_fault_is_caught_and_placed(audit, faults, fault, verdict, spared, text_only):
    with lab.proxy(lab.text_only(faults[fault]) if text_only else faults[fault]) as url:
        code, report = audit(url)
    found = problems(report)
    assert code == 1 and verdict in report["verdict"], report["verdict"]
    assert found and spared not in found
    assert all(one["position"] > 0 and one["margin"] is not None for one in found.values())


def test_another_quantization_is_caught(assay, audit, model, server):
    other = assay.quantize(FIXTURES / "tiny-llama", "Q2_K")
    with lab.llama_server(other, *CHATML) as wrong:
        # A proxy hides the size that llama-server lists, which leaves the replies to show it.
        answer = lab.remembering(lab.forward(wrong))
        for way in (answer, lab.text_only(answer)):
            with lab.proxy(way) as url:
                code, report = audit(url)
            assert code == 1 and "drift" in report["verdict"]
    close = assay.quantize(FIXTURES / "tiny-llama", "Q5_K_M")
    code, report = audit(server.url, file=close, longest=8)
    assert code == 1 and problems(report)["engine"]["kind"] == "other-model"


def test_another_template_is_told_from_a_broken_engine(audit, model):
    with lab.llama_server(model, "--no-jinja", "--chat-template", "vicuna") as server:
        code, report = audit(server.url, "--strict", longest=8)
        assert code == 0 and "template" in report["cases"][-1]["notes"][0]
        with lab.proxy(lab.forward(server)) as url:
            code, report = audit(url, "--strict", longest=8)
    assert code == 1 and {one["kind"] for one in problems(report).values()} == {"other-prompt"}


def test_hashes_hold_between_runs_and_show_another_build(audit, model, server, tmp_path):
    file = tmp_path / "responses.json"
    code, report = audit(server.url, "--record", file, longest=24)
    assert code == 0 and report["overall"]["tokens_per_second"] > 0, report
    again = ("--compare", file, "--no-reference", "--warm-up", "0", "--repeat", "1")
    with lab.llama_server(model, *CHATML) as restarted:
        assert audit(restarted.url, *again, longest=24)[0] == 0
    with lab.llama_server(model, *CHATML, "-ctk", "q4_0") as other:
        code, report = audit(other.url, *again, longest=24)
    assert code == 1 and {one["kind"] for one in problems(report).values()} == {"changed"}


def test_an_error_a_hang_and_a_crash_are_reported_as_that(audit, model, tmp_path):
    with lab.llama_server(model, *CHATML, "--ctx-size", "256", "--parallel", "1") as server:
        # The suite keeps to the context that the server lists, unless a proxy hides that.
        assert audit(server.url, longest=322)[0] == 0
        with lab.proxy(lab.forward(server)) as url:
            code, report = audit(url, "--junit", tmp_path / "report.xml", longest=322)
        assert code == 3 and "HTTP 400" in problems(report)["prompt-322"]["message"]
        assert ET.parse(tmp_path / "report.xml").find(".//*[@name='prompt-322']/error") is not None

        server.process.send_signal(signal.SIGSTOP)
        code, message = audit(server.url, "--timeout", "1")
        assert code == 3 and "hang" in message
        threading.Timer(1, server.process.kill).start()
        code, message = audit(server.url)
        assert code == 3 and ("dropped" in message or "unreachable" in message)
