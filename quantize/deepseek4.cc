#include "quantize/deepseek4.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "gguf/roles.h"

namespace assay::deepseek4 {
namespace {

using enum Setting::Kind;
using enum TensorType;

constexpr unsigned kD = Setting::kDs4;
constexpr unsigned kB = Setting::kLucebox;
constexpr unsigned kL = Setting::kLlamaCpp;

constexpr Setting kSettings[] = {
    {"block_count", kCount, 43, kD | kB | kL},
    {"context_length", kCount, 1 << 20, kL},
    {"embedding_length", kCount, 4096, kD | kB | kL},
    {"vocab_size", kCount, 129280, kD | kB},
    {"attention.head_count", kCount, 64, kD | kB | kL},
    {"attention.head_count_kv", kCount, 1, kD | kB | kL},
    {"attention.key_length", kCount, 512, kD | kB | kL},
    {"attention.value_length", kCount, 512, kD | kL},
    {"attention.q_lora_rank", kCount, 1024, kD | kB | kL},
    {"attention.output_group_count", kCount, 8, kD | kB | kL},
    {"attention.output_lora_rank", kCount, 1024, kD | kB | kL},
    {"attention.sliding_window", kCount, 128, kD | kB | kL},
    {"attention.compress_rope_freq_base", kFloat, 160000, kD | kL},
    {"attention.indexer.head_count", kCount, 64, kD | kB | kL},
    {"attention.indexer.key_length", kCount, 128, kD | kB | kL},
    {"attention.indexer.top_k", kCount, 512, kD | kB | kL},
    {"attention.layer_norm_rms_epsilon", kFloat, 1e-6F, kD | kL},
    {"rope.dimension_count", kCount, 64, kD | kB | kL},
    {"rope.freq_base", kFloat, 10000, kD},
    {"rope.scaling.factor", kFloat, 16, kD},
    {"rope.scaling.original_context_length", kCount, 65536, kD},
    {"rope.scaling.yarn_beta_fast", kFloat, 32, kD},
    {"rope.scaling.yarn_beta_slow", kFloat, 1, kD},
    {"expert_count", kCount, 256, kD | kB | kL},
    {"expert_used_count", kCount, 6, kD | kB | kL},
    {"expert_shared_count", kCount, 1, kD | kB | kL},
    {"expert_feed_forward_length", kCount, 2048, kD | kB | kL},
    {"expert_weights_scale", kFloat, 1.5, kD | kL},
    {"expert_weights_norm", kFlag, 1, kD | kL},
    {"expert_gating_func", kCount, 4, kL},
    {"hash_layer_count", kCount, 3, kD | kB | kL},
    {"hyper_connection.count", kCount, 4, kD | kB | kL},
    {"hyper_connection.sinkhorn_iterations", kCount, 20, kD | kB | kL},
    {"hyper_connection.epsilon", kFloat, 1e-6F, kD | kL},
};

// Without "blk.N." and ".weight".
// clang-format off
constexpr absl::string_view kF32Tensors[] = {
    "output_norm", "output_hc_base", "output_hc_scale", "hc_attn_base", "hc_attn_scale",
    "hc_ffn_base", "hc_ffn_scale", "attn_norm", "attn_q_a_norm", "attn_kv_a_norm", "attn_sinks",
    "ffn_norm", "exp_probs_b.bias", "attn_compressor_norm", "indexer_compressor_norm"};
constexpr absl::string_view kF16Tensors[] = {
    "token_embd", "output_hc_fn", "hc_attn_fn", "hc_ffn_fn", "ffn_gate_inp", "attn_compressor_kv",
    "attn_compressor_gate", "attn_compressor_ape", "indexer.attn_q_b", "indexer.proj",
    "indexer_compressor_kv", "indexer_compressor_gate", "indexer_compressor_ape"};
constexpr absl::string_view kQ8_0Tensors[] = {
    "output", "attn_q_a", "attn_q_b", "attn_kv", "attn_output_a", "attn_output_b",
    "ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp"};
// clang-format on

absl::Status Store(const Setting& setting, double value, Metadata& metadata) {
  const std::string key = Key(setting.name);
  if (setting.kind == kFlag) {
    metadata.Set(key, value != 0);
  } else if (setting.kind == kFloat) {
    metadata.Set(key, static_cast<float>(value));
  } else if (value < 0 || value > UINT32_MAX) {
    return InvalidInput("%s is %.0f, which is out of range", key, value);
  } else {
    metadata.Set(key, static_cast<uint32_t>(value));
  }
  return absl::OkStatus();
}

// lucebox reads files that lack some keys, and gives them the values of V4 Flash.
absl::Status MendSettings(Metadata& metadata) {
  // A file that llama.cpp can load has the gating key, and means no scaling if it names none.
  const std::string factor = Key("rope.scaling.factor");
  const std::string scaling = Key("rope.scaling.type");
  ASSAY_ASSIGN_OR_RETURN(const std::string type, metadata.GetString(scaling, "yarn"));
  if (type == "none" || (!metadata.Has(factor) && metadata.Has(Key("expert_gating_func")))) {
    metadata.Set(factor, 1.0F);
  }
  metadata.Set(scaling, type);
  for (const Setting& setting : kSettings) {
    const bool assumed = !metadata.Has(Key(setting.name)) && (setting.required_by & kB) == 0;
    const std::optional<double> value = assumed ? setting.flash : ValueOf(setting, metadata);
    if (value) ASSAY_RETURN_IF_ERROR(Store(setting, *value, metadata));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status SetPerLayer(const std::string& key, std::vector<T> items, int64_t layers,
                         Metadata& metadata) {
  if (std::ssize(items) < layers) {
    return InvalidInput("%s has %d items for %d layers", key, items.size(), layers);
  }
  items.resize(layers);
  metadata.Set(key, std::move(items));
  return absl::OkStatus();
}

absl::Status MendLayerArrays(int64_t layers, Metadata& metadata) {
  std::vector<int32_t> ratios(layers);
  for (int64_t layer = 0; layer < layers; ++layer) {
    ratios[layer] = static_cast<int32_t>(FlashRatio(layer));
  }
  if (metadata.Has(Key(kRatios))) {
    ASSAY_ASSIGN_OR_RETURN(const std::vector<int64_t> given, metadata.GetInts(Key(kRatios)));
    ratios.assign(given.begin(), given.end());
  }
  ASSAY_RETURN_IF_ERROR(SetPerLayer(Key(kRatios), ratios, layers, metadata));

  std::vector<float> clamps(layers, kFlashClamp);
  for (const std::string& key : {Key(kRoutedClamps), Key(kSharedClamps)}) {
    if (const absl::StatusOr<double> all = metadata.GetFloat(key); all.ok()) {
      clamps.assign(layers, static_cast<float>(*all));
    } else if (metadata.Has(key)) {
      ASSAY_ASSIGN_OR_RETURN(clamps, metadata.GetFloats(key));
    }
    ASSAY_RETURN_IF_ERROR(SetPerLayer(key, clamps, layers, metadata));
  }
  return absl::OkStatus();
}

}  // namespace

std::string Key(absl::string_view name) { return absl::StrCat(kArchitecture, ".", name); }

std::span<const Setting> Settings() { return kSettings; }

std::optional<double> ValueOf(const Setting& setting, const Metadata& metadata) {
  const auto number = [](const auto& value) {
    return value.ok() ? std::optional(static_cast<double>(*value)) : std::nullopt;
  };
  const std::string key = Key(setting.name);
  if (setting.kind == kFlag) return number(metadata.GetBool(key));
  return setting.kind == kCount ? number(metadata.GetInt(key)) : number(metadata.GetFloat(key));
}

std::optional<TensorType> Ds4Type(absl::string_view name) {
  if (LayerOf(name)) name.remove_prefix(name.find('.', 4) + 1);
  name = absl::StripSuffix(name, ".weight");
  if (std::ranges::count(kF32Tensors, name) > 0) return kF32;
  if (std::ranges::count(kF16Tensors, name) > 0) return kF16;
  if (std::ranges::count(kQ8_0Tensors, name) > 0) return kQ8_0;
  return name == "ffn_gate_tid2eid" ? std::optional(kI32) : std::nullopt;
}

std::optional<LayerRange> DraftLayers(const Metadata& metadata,
                                      std::span<const TensorInfo> tensors) {
  const int64_t layers = metadata.GetInt(Key("block_count")).value_or(0);
  const int64_t drafts = metadata.GetInt(Key("nextn_predict_layers")).value_or(0);
  if (drafts <= 0 || drafts >= layers) return std::nullopt;
  const std::string mark = absl::StrCat("blk.", layers - drafts, ".nextn.eh_proj.weight");
  if (std::ranges::count(tensors, mark, &TensorInfo::name) == 0) return std::nullopt;
  return LayerRange{layers - drafts, layers - 1};
}

absl::Status MakePortable(std::span<const TensorInfo> tensors, Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const int64_t layers, metadata.GetInt(Key("block_count")));
  if (layers < 1 || layers > std::ssize(tensors)) {
    return InvalidInput("%s is %d, in a model of %d tensors", Key("block_count"), layers,
                        tensors.size());
  }
  metadata.Remove(Key("nextn_predict_layers"));
  const auto embedding = std::ranges::find(tensors, "token_embd.weight", &TensorInfo::name);
  if (embedding != tensors.end()) metadata.Set(Key("vocab_size"), embedding->rows());
  const Value* head_size = metadata.Find(Key("attention.key_length"));
  if (const std::string key = Key("attention.value_length"); head_size && !metadata.Has(key)) {
    metadata.Set(key, *head_size);
  }
  ASSAY_RETURN_IF_ERROR(MendSettings(metadata));
  return MendLayerArrays(layers, metadata);
}

}  // namespace assay::deepseek4
