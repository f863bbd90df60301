"""Small random checkpoints, in which every norm, bias and position setting matters."""

import functools
import random
import shutil
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer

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


def _draw_weights(model):
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if name.endswith("bias"):
            values = 0.5 * noise
        elif parameter.dim() == 1:
            values = 1 + 0.3 * noise
        elif any(part in name for part in ("embed_tokens", "wte", "wpe")):
            values = 0.5 * noise
        else:
            # Scores with a deviation of 2 or 3 put most of the attention on a few positions.
            gain = 1.5 if any(part in name for part in ("q_proj", "k_proj", "c_attn")) else 1
            values = gain * noise / parameter.shape[0 if ".c_" in name else 1] ** 0.5
        parameter.data = values.to(torch.bfloat16)


class RandomModel:
    def __init__(self, name, folder):
        model_type, settings = CONFIGS[name]
        config = transformers.AutoConfig.for_model(model_type, **settings)
        model = transformers.AutoModelForCausalLM.from_config(config)
        _draw_weights(model)
        model.save_pretrained(folder, max_shard_size="1MB")
        for file in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(FIXTURE / file, folder)
        self.folder = folder

    def load(self, dtype=torch.float64, **settings):
        return transformers.AutoModelForCausalLM.from_pretrained(
            self.folder, dtype=dtype, **settings
        )

    @functools.cached_property
    def exact_logits(self):
        return logits_of(self.load())

    @functools.cached_property
    def bf16_logits(self):
        return logits_of(self.load(torch.bfloat16))


@torch.no_grad()
def logits_of(model):
    return model(torch.tensor([TOKENS])).logits[0].double().numpy()
