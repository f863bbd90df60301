#include "tests/quantize/flash_model.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace assay {
namespace {

using enum TensorType;

int RatioOf(int layer) { return layer < 2 || layer > 42 ? 0 : layer % 2 == 0 ? 4 : 128; }

void SetKeys(int drafts, Metadata& metadata) {
  const int layers = 43 + drafts;
  metadata.Set("general.architecture", "deepseek4");
  const auto set = [&](const char* key, auto value) {
    metadata.Set(absl::StrCat("deepseek4.", key), std::move(value));
  };
  // clang-format off
  for (const auto& [key, count] : std::initializer_list<std::pair<const char*, uint32_t>>{
           {"block_count", layers}, {"nextn_predict_layers", 1}, {"context_length", 1048576},
           {"embedding_length", 4096}, {"attention.head_count", 64}, {"attention.head_count_kv", 1},
           {"attention.key_length", 512}, {"attention.value_length", 512},
           {"attention.q_lora_rank", 1024}, {"attention.output_group_count", 8},
           {"attention.output_lora_rank", 1024}, {"attention.sliding_window", 128},
           {"attention.indexer.head_count", 64}, {"attention.indexer.key_length", 128},
           {"attention.indexer.top_k", 512}, {"rope.dimension_count", 64},
           {"rope.scaling.original_context_length", 65536}, {"expert_count", 256},
           {"expert_used_count", 6}, {"expert_shared_count", 1},
           {"expert_feed_forward_length", 2048}, {"expert_gating_func", 4}, {"hash_layer_count", 3},
           {"hyper_connection.count", 4}, {"hyper_connection.sinkhorn_iterations", 20}}) {
    set(key, count);
  }
  for (const auto& [key, number] : std::initializer_list<std::pair<const char*, float>>{
           {"attention.compress_rope_freq_base", 160000}, {"rope.scaling.factor", 16},
           {"attention.layer_norm_rms_epsilon", 1e-6F}, {"expert_weights_scale", 1.5F},
           {"hyper_connection.epsilon", 1e-6F}}) {
    set(key, number);
  }
  // clang-format on
  set("rope.scaling.type", "yarn");
  set("expert_weights_norm", true);
  set("swiglu_clamp_exp", std::vector(layers, 10.0F));
  std::vector<int32_t> ratios(44);
  for (int layer = 0; layer < 44; ++layer) ratios[layer] = RatioOf(layer);
  set("attention.compress_ratios", ratios);
}

struct Adder {
  void Add(const std::string& stem, TensorType type, std::vector<int64_t> shape) const {
    tensors.push_back({prefix + stem + ".weight", type, std::move(shape)});
  }

  void Streams(const std::string& stem, int64_t mixes, int64_t scales) const {
    Add(stem + "_fn", kF32, {16384, mixes});
    Add(stem + "_base", kF32, {mixes});
    Add(stem + "_scale", kF32, {scales});
  }

  void Compressor(const std::string& stem, int64_t size, int64_t ratio) const {
    const int64_t width = ratio == 4 ? 2 * size : size;
    Add(stem + "_kv", kBF16, {4096, width});
    Add(stem + "_gate", kBF16, {4096, width});
    Add(stem + "_ape", kF32, {width, ratio});
    Add(stem + "_norm", kF32, {size});
  }

  void Attention(int ratio) const {
    Streams("hc_attn", 24, 3);
    Add("attn_norm", kF32, {4096});
    Add("attn_q_a", kBF16, {4096, 1024});
    Add("attn_q_a_norm", kF32, {1024});
    Add("attn_q_b", kBF16, {1024, 32768});
    Add("attn_kv", kBF16, {4096, 512});
    Add("attn_kv_a_norm", kF32, {512});
    Add("attn_sinks", kF32, {64});
    Add("attn_output_a", kBF16, {4096, 8192});
    Add("attn_output_b", kBF16, {8192, 4096});
    if (ratio > 0) Compressor("attn_compressor", 512, ratio);
    if (ratio != 4) return;
    Compressor("indexer_compressor", 128, ratio);
    Add("indexer.attn_q_b", kBF16, {1024, 8192});
    Add("indexer.proj", kBF16, {4096, 64});
  }

  void Experts(bool hashed) const {
    Streams("hc_ffn", 24, 3);
    Add("ffn_norm", kF32, {4096});
    Add("ffn_gate_inp", kF32, {4096, 256});
    if (hashed) Add("ffn_gate_tid2eid", kI32, {6, 129280});
    if (!hashed) tensors.push_back({prefix + "exp_probs_b.bias", kF32, {256}});
    for (const std::string stem : {"ffn_gate", "ffn_up", "ffn_down"}) {
      const int64_t columns = stem == "ffn_down" ? 2048 : 4096;
      Add(stem + "_exps", kMXFP4, {columns, 6144 - columns, 256});
      Add(stem + "_shexp", kBF16, {columns, 6144 - columns});
    }
  }

  std::vector<TensorInfo>& tensors;
  std::string prefix;
};

}  // namespace

FlashModel::FlashModel(int drafts) {
  SetKeys(drafts, metadata_);
  const Adder top = {tensors_};
  top.Add("token_embd", kBF16, {4096, 129280});
  top.Add("output", kBF16, {4096, 129280});
  top.Streams("output_hc", 4, 1);
  top.Add("output_norm", kF32, {4096});
  for (int layer = 0; layer < 43 + drafts; ++layer) {
    const Adder block = {tensors_, absl::StrCat("blk.", layer, ".")};
    block.Attention(RatioOf(layer));
    block.Experts(layer < 3);
    if (layer >= 43) block.Add("nextn.eh_proj", kBF16, {8192, 4096});
  }
}

absl::Status FlashModel::ReadRows(size_t /*tensor*/, int64_t /*first_row*/,
                                  std::span<std::byte> out) const {
  std::ranges::fill(out, std::byte{0});
  return absl::OkStatus();
}

}  // namespace assay
