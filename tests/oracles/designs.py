"""Configs of the architectures with experts or with unlike layers.

Every window, compression ratio and top-k is crossed within the test's 300 tokens. Clamps and caps
are low enough to bite.
"""

_COMMON = dict(vocab_size=1056, bos_token_id=0, eos_token_id=0, max_position_embeddings=512)
_SMALL = _COMMON | dict(hidden_size=256, num_attention_heads=4, num_key_value_heads=2)

_MIXTRAL = _SMALL | dict(num_hidden_layers=2, intermediate_size=256)
_QWEN3_MOE = _SMALL | dict(num_hidden_layers=2, moe_intermediate_size=256, intermediate_size=128)

_YARN = dict(type="yarn", factor=2.0, original_max_position_embeddings=256)

# In DeepSeek's spelling. With fewer indexer heads, scores of exactly zero would tie.
DEEPSEEK4 = _COMMON | dict(
    hidden_size=256,
    num_hidden_layers=5,
    compress_ratios=[0, 0, 4, 128, 4],
    num_attention_heads=4,
    num_key_value_heads=1,
    head_dim=128,
    qk_rope_head_dim=32,
    q_lora_rank=128,
    o_groups=2,
    o_lora_rank=128,
    sliding_window=128,
    index_n_heads=16,
    index_head_dim=64,
    index_topk=24,
    n_routed_experts=4,
    num_experts_per_tok=2,
    n_shared_experts=1,
    moe_intermediate_size=256,
    num_hash_layers=3,
    scoring_func="sqrtsoftplus",
    norm_topk_prob=True,
    routed_scaling_factor=1.5,
    swiglu_limit=1.0,
    hc_mult=4,
    hc_sinkhorn_iters=20,
    hc_eps=1e-6,
    rms_norm_eps=1e-6,
    rope_theta=10000.0,
    compress_rope_theta=2000.0,
    rope_scaling=_YARN | dict(beta_fast=32, beta_slow=1),
)

_SLIDING, _GLOBAL = "sliding_attention", "full_attention"
_GEMMA4 = _SMALL | dict(
    pad_token_id=0,
    vocab_size_per_layer_input=1056,
    hidden_size_per_layer_input=32,
    intermediate_size=256,
    num_hidden_layers=5,
    layer_types=[_SLIDING, _SLIDING, _GLOBAL, _SLIDING, _GLOBAL],
    num_kv_shared_layers=2,
    sliding_window=40,
    head_dim=64,
    global_head_dim=128,
    final_logit_softcapping=3.0,
)
_TOWER = dict(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)

DESIGNS = {
    "mixtral": ("mixtral", _MIXTRAL | dict(num_local_experts=8)),
    "mixtral-odd": (
        "mixtral",
        _MIXTRAL
        | dict(num_local_experts=5, num_experts_per_tok=3, intermediate_size=96, head_dim=32)
        | dict(sliding_window=100),
    ),
    "qwen3moe": (
        "qwen3_moe",
        _QWEN3_MOE | dict(num_experts=7, num_experts_per_tok=3, norm_topk_prob=True, head_dim=128),
    ),
    "qwen3moe-odd": (
        "qwen3_moe",
        _QWEN3_MOE
        | dict(num_experts=37, num_experts_per_tok=5, moe_intermediate_size=32)
        | dict(num_hidden_layers=3, mlp_only_layers=[1], norm_topk_prob=False),
    ),
    "deepseek4": ("deepseek_v4", DEEPSEEK4),
    # No top-k chooses here, so every position must agree. The heads have the real sizes.
    "deepseek4-hashed": (
        "deepseek_v4",
        DEEPSEEK4
        | dict(num_hidden_layers=3, compress_ratios=[128, 4, 0], num_hash_layers=3, index_topk=512)
        | dict(num_attention_heads=2, head_dim=512, qk_rope_head_dim=64, index_head_dim=128)
        | dict(o_groups=1, sliding_window=8, rope_scaling=None)
        | dict(n_routed_experts=7, num_experts_per_tok=6, moe_intermediate_size=64),
    ),
    "deepseek4-odd": (
        "deepseek_v4",
        DEEPSEEK4
        | dict(num_hidden_layers=2, compress_ratios=[4, 128], num_hash_layers=0, hidden_size=160)
        | dict(num_attention_heads=6, head_dim=64, qk_rope_head_dim=16, q_lora_rank=96)
        | dict(o_groups=3, o_lora_rank=32, sliding_window=19, index_head_dim=32, index_topk=7)
        | dict(compress_rate_hca=6)
        | dict(n_routed_experts=11, num_experts_per_tok=3, moe_intermediate_size=96)
        | dict(hc_mult=3, hc_sinkhorn_iters=2, hc_eps=0.05, rms_norm_eps=0.05)
        | dict(compress_rope_theta=100.0, rope_scaling=_YARN | dict(beta_fast=8, beta_slow=3)),
    ),
    "gemma4": (
        "gemma4",
        dict(
            text_config=_GEMMA4,
            vision_config=_TOWER
            | dict(intermediate_size=32, num_key_value_heads=2, head_dim=16)
            | dict(position_embedding_size=16),
            audio_config=_TOWER | dict(subsampling_conv_channels=[8, 8], output_proj_dims=32),
        ),
    ),
    "gemma4-wide": (
        "gemma4_text",
        _GEMMA4
        | dict(num_hidden_layers=4, layer_types=[_SLIDING, _GLOBAL] * 2, use_double_wide_mlp=True)
        | dict(num_attention_heads=2, num_key_value_heads=1, head_dim=256, global_head_dim=512)
        | dict(intermediate_size=96, hidden_size_per_layer_input=64, sliding_window=129),
    ),
    # The caches that are shared are not those of the last two layers that have one.
    "gemma4-odd": (
        "gemma4_text",
        _GEMMA4
        | dict(layer_types=[_GLOBAL, _SLIDING, _SLIDING, _SLIDING, _GLOBAL], hidden_size=96)
        | dict(num_attention_heads=3, num_key_value_heads=1, head_dim=32, global_head_dim=96),
    ),
    "gemma4-keys-as-values": (
        "gemma4_text",
        _GEMMA4
        | dict(num_hidden_layers=3, layer_types=[_GLOBAL, _SLIDING, _GLOBAL])
        | dict(attention_k_eq_v=True, num_global_key_value_heads=1, num_kv_shared_layers=0)
        | dict(hidden_size_per_layer_input=0, final_logit_softcapping=None)
        | dict(tie_word_embeddings=False, sliding_window=7),
    ),
}

# In these, no near tie can choose differently in two implementations.
WITHOUT_TOP_K = {"deepseek4-hashed", *(name for name in DESIGNS if name.startswith("gemma4"))}
