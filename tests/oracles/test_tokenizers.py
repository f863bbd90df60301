"""Each kind of tokenizer is identified, and gives the ids that its own library gives."""

import random
import re
import shutil
from pathlib import Path

import pytest
import sentencepiece
from checkpoints import TEXT, gemma_tokenizer
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from tools import llama_cpp_tokenize

import gguf

WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT_4O = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Its tokenizer.json holds the line breaks themselves, and not their escapes.
DEEPSEEK_V3 = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|"
    "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|"
    "\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
MARK = "\u2581"

COMMON_PARTS = [
    *TEXT.split()[:60],
    *[
        "'s",
        "'LL",
        "'Re",
        "7",
        "42",
        "2025",
        "٣",
        "½",
        "!",
        "?!",
        "...",
        "/",
        "_",
        "é",
        "ß",
        "Ж",
        "好",
        "世界",
        "の",
        "한",
        "🦙",
        "CamelCase",
    ],
    *[" "] * 30,
    *["  ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u3000"],
]
# On these, llama.cpp and the tokenizers' own libraries disagree.
RARE_PARTS = ["e\u0301", "\u0323\u0302", "\u212b", "\u180e", "\u0085", "\x1c", "'ſ", MARK]


def make_text(parts, seed):
    return "".join(random.Random(seed).choices(parts, k=20_000))


def byte_level(pattern=None, earlier=(), digits=False, nfc=False, ignore_merges=False):
    tokenizer = Tokenizer(models.BPE())
    steps = [pre_tokenizers.Digits(individual_digits=True)] if digits else []
    patterns = [*earlier, pattern] if pattern else []
    steps += [pre_tokenizers.Split(Regex(each), "isolated") for each in patterns]
    # Trained on uncut text, its merges cross every cut, so a wrong cut changes the ids.
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    text = make_text(COMMON_PARTS + RARE_PARTS, 0)
    tokenizer.train_from_iterator([text[i : i + 30] for i in range(0, len(text), 30)], trainer)
    steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not pattern))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.normalizer = normalizers.NFC() if nfc else None
    tokenizer.model.ignore_merges = ignore_merges
    if ignore_merges:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    tokenizer.add_tokens(["<think>"])
    return tokenizer


BYTE_LEVEL = {
    "gpt-2": {},
    "smollm": dict(digits=True),
    "llama-bpe": dict(pattern=WORDS + r"\p{N}{1,3}" + REST, ignore_merges=True),
    "smaug-bpe": dict(pattern=WORDS + r"\p{N}{1,3}" + REST),
    "qwen2": dict(pattern=WORDS + r"\p{N}" + REST, nfc=True),
    "tekken": dict(pattern=TEKKEN, ignore_merges=True),
    "gpt-4o": dict(pattern=GPT_4O),
    "deepseek-v3": dict(earlier=DEEPSEEK_V3[:2], pattern=DEEPSEEK_V3[2]),
}


@pytest.fixture
def folder(random_model, tmp_path):
    """A checkpoint that lacks only a tokenizer."""
    ignore = shutil.ignore_patterns("tokenizer*")
    return shutil.copytree(random_model("llama").folder, tmp_path / "model", ignore=ignore)


@pytest.fixture(scope="module")
def sentence_piece(tmp_path_factory):
    """A model trained with Llama 2's settings."""
    prefix = tmp_path_factory.mktemp("sentencepiece") / "tokenizer"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(make_text(COMMON_PARTS, 0).splitlines()),
        model_prefix=prefix,
        model_type="bpe",
        vocab_size=1000,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        split_digits=True,
        num_threads=1,
        minloglevel=2,
    )
    path = prefix.with_suffix(".model")
    return path, sentencepiece.SentencePieceProcessor(str(path))


def check_ids(assay, model, encode, special, llama_cpp_agrees=True):
    for start in ("", " ", "a"):
        text = start + make_text(COMMON_PARTS + RARE_PARTS + special, 1)
        assert assay.tokenize(model, text) == encode(text)
    text = "a" + make_text(COMMON_PARTS + (special if llama_cpp_agrees else []), 2)
    assert llama_cpp_tokenize(model, text) == encode(text)


@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_byte_level_bpe(assay, folder, name):
    tokenizer = byte_level(**BYTE_LEVEL[name])
    tokenizer.save(str(folder / "tokenizer.json"))
    model = assay.convert(folder)
    assert gguf.GGUFReader(model).fields["tokenizer.ggml.pre"].contents() == name
    check_ids(assay, model, lambda text: tokenizer.encode(text).ids, ["</s>", "<think>"])


def documented_pre_tokenizers():
    page = (Path(__file__).parents[2] / "docs" / "tokenizers.md").read_text()
    table = page.split("Other names for it")[1].split("\n\n")[0]
    return re.findall("`(.+?)`", table)


def test_every_pre_tokenizer_cuts_as_in_llama_cpp(assay, folder):
    byte_level().save(str(folder / "tokenizer.json"))
    model = assay.convert(folder)
    # docs/tokenizers.md says how llama.cpp differs in U+3000 and in pixtral.
    text = make_text(COMMON_PARTS, 3).replace("\u3000", "")
    wrong = []
    for name in documented_pre_tokenizers():
        renamed = assay.edit("set", model, f"tokenizer.ggml.pre={name}")
        if assay.tokenize(renamed, text) != llama_cpp_tokenize(renamed, text):
            wrong.append(name)
    assert wrong in ([], ["pixtral"])


def test_deepseek4_names_its_pre_tokenizer_as_other_engines_do(assay, random_model, tmp_path):
    folder = shutil.copytree(random_model("deepseek4-odd").folder, tmp_path / "model")
    (folder / "tokenizer_config.json").unlink()
    tokenizer = byte_level(**BYTE_LEVEL["deepseek-v3"])
    tokenizer.save(str(folder / "tokenizer.json"))
    model = assay.convert(folder)
    assert gguf.GGUFReader(model).fields["tokenizer.ggml.pre"].contents() == "joyai-llm"
    text = make_text(COMMON_PARTS + RARE_PARTS, 1)
    assert assay.tokenize(model, text) == tokenizer.encode(text).ids


def test_gemma4(assay, folder):
    tokenizer = gemma_tokenizer(make_text(COMMON_PARTS, 0))
    tokenizer.save_pretrained(folder)
    model = assay.convert(folder)
    fields = gguf.GGUFReader(model).fields
    assert fields["tokenizer.ggml.model"].contents() == "gemma4"
    types = fields["tokenizer.ggml.token_type"].contents()
    marks = tokenizer.convert_tokens_to_ids(["<turn|>", "<|channel>"])
    assert [types[mark] for mark in marks] == [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED]

    def encode(text):
        return [tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)]

    check_ids(assay, model, encode, ["<turn|>", "<|channel>"])


def test_the_real_vocabulary_of_gemma4(assay, llama_cpp_checkout):
    model = llama_cpp_checkout / "models" / "ggml-vocab-gemma-4.gguf"
    texts = Path(f"{model}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = Path(f"{model}.out").read_text().splitlines()
    bos, turn = 2, 106
    expected = [token for line in lines for token in (*map(int, line.split()), turn)]
    assert assay.tokenize(model, "".join(text + "<turn|>" for text in texts)) == [bos, *expected]


def test_sentence_piece_model(assay, folder, sentence_piece):
    path, processor = sentence_piece
    shutil.copy(path, folder)
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<s>", "eos_token": "</s>"}')
    check_ids(assay, assay.convert(folder), lambda text: processor.encode(text, add_bos=True), [])


@pytest.mark.parametrize("scheme", ["normalizer", "always", "first", "never"])
def test_sentence_piece_as_json(assay, folder, sentence_piece, scheme):
    _, processor = sentence_piece
    ids = {processor.id_to_piece(token): token for token in range(processor.vocab_size())}
    cuts = [(piece[:i], piece[i:]) for piece in ids for i in range(1, len(piece))]
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    if scheme == "normalizer":
        steps = [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(MARK, scheme, split=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    check_ids(
        assay,
        assay.convert(folder),
        lambda text: tokenizer.encode(text).ids,
        ["</s>"],
        llama_cpp_agrees=scheme in ("normalizer", "never"),
    )
