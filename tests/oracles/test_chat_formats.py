"""A real template is either refused, or rendered exactly as transformers renders it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from jinja2 import TemplateError
from tools import run
from transformers import PreTrainedTokenizerFast

FIXTURE = Path(__file__).parents[2] / "fixtures" / "tiny-moe"

MUST_BE_KNOWN = {
    "HuggingFaceTB-SmolLM2-135M-Instruct": "chatml",
    "vocab-qwen2": "chatml",
    "Qwen-Qwen2.5-7B-Instruct": "chatml",
    "Qwen-Qwen3-0.6B": "qwen3",
    "meta-llama-Llama-2-7b-chat-hf": "llama2",
    "test-Llama-3": "llama3",
    "meta-llama-Llama-3.1-8B-Instruct": "llama3.1",
    "meta-llama-Llama-3.2-3B-Instruct": "llama3.1",
    "meta-llama-Llama-3.3-70B-Instruct": "llama3.1",
    "test-mistralai-Mistral-7B-Instruct-v0.2-NOTE": "mistral-v0",
    "test-mistralai-Mistral-7B-Instruct-v0.2-mistralai": "mistral-v1",
    "test-Mistral-Large-Instruct-2407-mistralai": "mistral-v3",
    "mistralai-Mistral-Nemo-Instruct-2407": "mistral-v3-tekken",
    "test-mistralai-Mistral-Large-Instruct-2411-mistralai": "mistral-v7",
    "google-gemma-4-31B-it": "gemma4",
    "vocab-gemma-4": "gemma4",
    "deepseek-ai-DeepSeek-V4": "deepseek4",
    "deepseek-ai-DeepSeek-V4-Flash-0731": "deepseek4",
}

# The last has a default system message with today's date, so only chats with their own compare.
BY_NAME = {
    "qwen2.5": "Qwen-Qwen2.5-7B-Instruct",
    "smollm2": "HuggingFaceTB-SmolLM2-135M-Instruct",
    "mistral-v7-tekken": "Mistral-Small-3.2-24B-Instruct-2506",
}

# BOS and EOS, by the start of a format's name.
BOUNDS = {
    "llama3": ("<|begin_of_text|>", "<|eot_id|>"),
    "gemma4": ("<bos>", "<eos>"),
    "deepseek4": ("<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"),  # noqa: RUF001
    "": ("<s>", "</s>"),
}
THINKERS = {"qwen3", "gemma4", "deepseek4"}


def chat(system, *turns):
    messages = [] if system is None else [{"role": "system", "content": system}]
    roles = ["user", "assistant"]
    return messages + [{"role": roles[i % 2], "content": text} for i, text in enumerate(turns)]


CHATS = [
    chat(None, "Hello"),
    chat(" Be brief.\n", "\u3000 Weigh it. \n", "\n 29 g\u00a0", "And é, 重さ?\t"),
    chat(None, "a", "<think>\nhm\n</think>\n\nb", "c", "<|channel>thought\nhm<channel|> d", "e"),
    chat("", "a", "", "b"),
]


@pytest.fixture(scope="module")
def model(assay):
    return assay.convert(FIXTURE)


@pytest.fixture(scope="module")
def tokenizer():
    return PreTrainedTokenizerFast.from_pretrained(FIXTURE)


def stored_template(file):
    data = file.read_bytes()
    key = b"tokenizer.chat_template"
    start = data.index(key) + len(key) + 12
    return data[start : start + int.from_bytes(data[start - 8 : start], "little")].decode()


@pytest.fixture(scope="module")
def templates(request):
    """By name. llama.cpp keeps them as files, in vocabularies and in a test."""
    folders = [request.config.getoption("--chat-templates")]
    found = {}
    if checkout := request.config.getoption("--llama-cpp"):
        folders.append(checkout / "models" / "templates")
        for name in "qwen2", "gemma-4":
            found[f"vocab-{name}"] = stored_template(checkout / f"models/ggml-vocab-{name}.gguf")
        source = (checkout / "tests" / "test-chat-template.cpp").read_text()
        for name, text in re.findall(r'name= \*/ "(.*)",\n.*template_str= \*/ (".*"),\n', source):
            words = re.findall(r"[\w.]+", " ".join(name.split()[:2]))
            found["-".join(["test", *words])] = json.loads(text, strict=False)
    for folder in filter(None, folders):
        found |= {file.stem: file.read_text() for file in folder.glob("*.jinja")}
    return found


def need(templates, name):
    if name not in templates:
        pytest.skip(f"neither --llama-cpp nor --chat-templates has {name}")
    return templates[name]


def ours(assay, model, messages, *flags):
    """The report, or the error's text."""
    file = next(assay.paths)
    file.write_text(json.dumps(messages))
    command = [assay.programs / "gguf-verify", "tokenize", model, "--messages", file, "--json"]
    result = subprocess.run([*command, *flags], capture_output=True, text=True)
    return json.loads(result.stdout) if result.returncode == 0 else result.stderr


def theirs(tokenizer, template, name, messages, thinking=None):
    """None if the template refuses the chat."""
    bos, eos = next(bounds for start, bounds in BOUNDS.items() if name.startswith(start))
    settings = {"bos_token": bos, "eos_token": eos, "date_string": "26 Jul 2024"}
    if thinking is not None:
        settings["enable_thinking"] = thinking == "on"
    try:
        return tokenizer.apply_chat_template(
            messages,
            chat_template=template,
            tokenize=False,
            add_generation_prompt=True,
            **settings,
        )
    except (TemplateError, TypeError):
        return None


def recognized_as(assay, model, tokenizer, template):
    """The format's name and the chats that it renders wrongly, or None if it is refused."""
    file = next(assay.paths)
    file.write_text(template)
    edited = assay.edit("set", model, "--chat-template", file)
    first = ours(assay, edited, CHATS[0])
    if isinstance(first, str):
        assert "not one that Assay knows" in first
        edited.unlink()
        return None
    name, wrong = first["chat_format"], []
    for thinking in [None, "on", "off"] if name in THINKERS else [None]:
        flags = [] if thinking is None else ["--thinking", thinking]
        for messages in CHATS:
            found = ours(assay, edited, messages, *flags)
            text = None if isinstance(found, str) else found["text"]
            if text != (expected := theirs(tokenizer, template, name, messages, thinking)):
                wrong.append((text, expected))
    edited.unlink()
    return name, wrong


@pytest.mark.parametrize("name", MUST_BE_KNOWN)
def test_a_familys_template_is_rendered_exactly(assay, model, tokenizer, templates, name):
    found = recognized_as(assay, model, tokenizer, need(templates, name))
    assert found == (MUST_BE_KNOWN[name], [])


def test_any_other_template_is_refused_or_rendered_exactly(assay, model, tokenizer, templates):
    need(templates, "Qwen3.5-4B")
    others = sorted(templates.keys() - MUST_BE_KNOWN.keys())
    found = {name: recognized_as(assay, model, tokenizer, templates[name]) for name in others}
    print({name: result[0] for name, result in found.items() if result})
    wrong = [f"{name}: {result[1][0]}" for name, result in found.items() if result and result[1]]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", BY_NAME)
def test_a_named_format_is_its_familys(assay, model, tokenizer, templates, name):
    template = need(templates, BY_NAME[name])
    for messages in CHATS[1::2] if name == "mistral-v7-tekken" else CHATS:
        found = ours(assay, model, messages, "--chat-format", name)["text"]
        assert found == theirs(tokenizer, template, name, messages)


def test_a_real_chat_model_gets_the_same_ids_and_answers(assay):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns="*.json"))
    except LocalEntryNotFoundError:
        pytest.skip(f"{name} is not in the Hub's cache")
    model = assay.quantize(folder, "Q8_0")
    # AutoTokenizer would drop the splitting of digits that tokenizer.json asks for.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    for messages in CHATS:
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)
        assert ours(assay, model, messages)["tokens"] == ids["input_ids"]
    suite = next(assay.paths)
    suite.write_text('[[case]]\nuser = "What is the capital of France?"\nexpect = "Paris"')
    assert "1 of 1" in run(assay.programs / "gguf-verify", "score", model, suite)
