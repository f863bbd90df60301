"""Small random checkpoints, in which every norm, bias and position setting matters."""

import copy
import functools
import json
import random
import re
import shutil
from pathlib import Path

import torch
import transformers
from designs import DESIGNS
from tokenizers import Tokenizer, models, trainers

FIXTURE = Path(__file__).parents[2] / "fixtures" / "tiny-llama"
TOKENIZER = Tokenizer.from_file(str(FIXTURE / "tokenizer.json"))

_WORDS = [TOKENIZER.decode([token]) for token in range(300, 1000)]
TEXT = "".join(random.Random(0).choices([word for word in _WORDS if word[0] == " "], k=300))
TOKENS = TOKENIZER.encode(TEXT).ids

# The vocabulary is padded beyond the tokenizer's.
_COMMON = dict(vocab_size=1056, bos_token_id=0, eos_token_id=0)
_DECODER = _COMMON | dict(
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=512,
)
_LLAMA3_ROPE = dict(
    rope_type="llama3",
    rope_theta=5e4,
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=128,
)

CONFIGS = {
    "llama": ("llama", _DECODER | dict(attention_bias=True, mlp_bias=True, rms_norm_eps=0.1)),
    "llama3": ("llama", _DECODER | dict(rope_parameters=_LLAMA3_ROPE, tie_word_embeddings=True)),
    "llama-linear": (
        "llama",
        _DECODER | dict(head_dim=32, rope_parameters=dict(rope_type="linear", factor=4.0)),
    ),
    "mistral": ("mistral", _DECODER | dict(sliding_window=100)),
    "qwen2": ("qwen2", _DECODER | dict(rope_parameters=dict(rope_theta=1e6))),
    "qwen3": ("qwen3", _DECODER | dict(head_dim=128, tie_word_embeddings=True)),
    "gpt2": ("gpt2", _COMMON | dict(n_embd=256, n_inner=768, n_layer=2, n_head=4, n_positions=512)),
}


def _draw(name, shape, config, generator):
    if name.endswith("tid2eid"):
        order = torch.rand(shape[0], config.n_routed_experts, generator=generator).argsort()
        return order[:, : shape[1]].contiguous()
    noise = torch.randn(shape, generator=generator)
    if name.endswith(("sinks", "position_bias")):
        return 2 + 1.5 * noise
    if name.endswith("hc.base"):
        noise[2 * config.hc_mult :] *= 4  # Sinkhorn's rounds converge slowly on an uneven matrix.
        return noise
    if name.endswith("layer_scalar"):
        return 0.6 + 0.1 * noise
    if name.endswith("bias"):
        return 0.5 * noise
    if len(shape) == 1:
        gain = 1
        if config.model_type == "gemma4_text" and name.endswith(("q_norm.weight", "k_norm.weight")):
            gain = (1.5 / shape[0]) ** 0.25  # Gemma 4 does not scale its scores.
        return gain * (1 + 0.3 * noise)
    if any(part in name for part in ("embed_tokens", "wte", "wpe")):
        return (1 / 16 if config.model_type == "gemma4_text" else 0.5) * noise
    if name == "lm_head.weight" and config.model_type == "gemma4_text":
        return 8 * noise / shape[1] ** 0.5  # Even a cap of 30 would show.
    # Scores with a deviation of 2 or 3 put most of the attention on a few positions.
    gain = 1.5 if any(part in name for part in ("q_proj", "k_proj", "c_attn")) else 1
    return gain * noise / shape[0 if ".c_" in name else -1] ** 0.5


def _draw_weights(model):
    generator = torch.Generator().manual_seed(0)
    config = model.config.get_text_config()
    for name, tensor in weights_of(model).items():
        values = _draw(name, tensor.shape, config, generator)
        tensor.data = values.to(torch.bfloat16) if values.is_floating_point() else values


def weights_of(model):
    """The tensors of the language model that a checkpoint holds."""
    saved = model.state_dict().keys()
    return {
        name: tensor
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]
        if name in saved and "vision" not in name and "audio" not in name
    }


def copy_tokenizer(folder):
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(FIXTURE / file, folder)


def gemma_tokenizer(text=TEXT):
    """A small vocabulary in transformers' own class. As in Gemma's, line breaks join only alike."""
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "<turn|>", "<|channel>"]
    special += [f"<0x{byte:02X}>" for byte in range(256)]
    trained = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=1000, special_tokens=special, show_progress=False)
    trained.train_from_iterator(re.findall("\n+|.{1,30}", text.replace(" ", "\u2581")), trainer)
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(merge) for merge in model["merges"]]
    return transformers.GemmaTokenizer(model["vocab"], merges, extra_special_tokens=special[5:7])


def load(folder, dtype=torch.float64, **settings):
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, experts_implementation="eager", **settings
    )
    # Some modules would stay in float32.
    return model.double() if dtype == torch.float64 else model


class RandomModel:
    def __init__(self, name, folder):
        model_type, settings = copy.deepcopy((CONFIGS | DESIGNS)[name])
        config = transformers.AutoConfig.for_model(model_type, **settings)
        model = transformers.AutoModelForCausalLM.from_config(config)
        _draw_weights(model)
        model.save_pretrained(folder, max_shard_size="1MB")
        copy_tokenizer(folder)
        self.folder = folder

    def config(self):
        return transformers.AutoConfig.from_pretrained(self.folder)

    def load(self, dtype=torch.float64, **settings):
        return load(self.folder, dtype, **settings)

    @functools.cached_property
    def exact_logits(self):
        return logits_of(self.load())

    @functools.cached_property
    def bf16_logits(self):
        return logits_of(self.load(torch.bfloat16))


@torch.no_grad()
def logits_of(model):
    return model(torch.tensor([TOKENS]), use_cache=False).logits[0].double().numpy()
