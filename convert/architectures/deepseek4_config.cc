#include "convert/architectures/deepseek4_config.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/architectures/rope.h"

namespace assay {
namespace {

constexpr char kSliding[] = "sliding_attention";
constexpr char kSparse[] = "compressed_sparse_attention";
constexpr char kHeavy[] = "heavily_compressed_attention";
constexpr uint32_t kHeavyRatio = 128;

uint32_t ReadHeavyRatio(const Config& config) {
  const Config rates = config.Section("compress_rates");
  const auto read = [&](const char* key, const char* kind, uint32_t usual) {
    const bool flat = config.json().Has(key);
    const uint32_t ratio = flat ? config.Size(key) : rates.Size(kind, usual);
    if ((ratio == kSparseRatio) != (usual == kSparseRatio)) {
      (flat ? config : rates)
          .Refuse(flat ? key : kind, "in GGUF, sparse layers alone have ratio 4");
    }
    return ratio;
  };
  read("compress_rate_csa", kSparse, kSparseRatio);
  return read("compress_rate_hca", kHeavy, kHeavyRatio);
}

void AddYarn(const Config& rope, bool nested, Blueprint& model) {
  if (rope.Choice(RopeTypeKey(rope), {"default", "yarn"}) != "yarn") return;
  // In a nested section that leaves this out, transformers derives it from the factor.
  if (rope.json()["attention_factor"].number().value_or(nested ? 0 : 1) != 1) {
    rope.Refuse("attention_factor", "DeepSeek V4 in GGUF has 1");
  }
  model.Set("rope.scaling.type", "yarn");
  model.Set("rope.scaling.factor", static_cast<float>(rope.Positive("factor")));
  model.Set("rope.scaling.original_context_length", rope.Size("original_max_position_embeddings"));
  model.Set("rope.scaling.yarn_beta_fast", static_cast<float>(rope.Positive("beta_fast", 32)));
  model.Set("rope.scaling.yarn_beta_slow", static_cast<float>(rope.Positive("beta_slow", 1)));
}

}  // namespace

std::vector<uint32_t> ReadCompressRatios(const Config& config, uint32_t layers) {
  const uint32_t heavy = ReadHeavyRatio(config);
  const char* key = config.json()["layer_types"].is_null() ? "compress_ratios" : "layer_types";
  std::vector<uint32_t> ratios;
  for (const JsonTree& item : config.ForEachLayer(key, layers)) {
    if (item.text() == kSliding || item.natural() == 0) {
      ratios.push_back(0);
    } else if (item.text() == kSparse || item.natural() == kSparseRatio) {
      ratios.push_back(kSparseRatio);
    } else if (item.text() == kHeavy || item.natural() == kHeavyRatio) {
      ratios.push_back(heavy);
    } else {
      config.Refuse(key, absl::StrCat(item.Describe(), " in it is no kind of layer"));
      break;
    }
  }
  while (ratios.size() < layers) {
    ratios.push_back(ratios.size() > 2 && ratios.size() % 2 == 1 ? kSparseRatio : heavy);
  }
  return ratios;
}

uint32_t ReadHashLayers(const Config& config, uint32_t layers) {
  const std::span<const JsonTree> kinds = config.ForEachLayer("mlp_layer_types", layers);
  if (kinds.empty()) return std::min(config.Count("num_hash_layers", 3), layers);
  const auto rest =
      std::ranges::find_if(kinds, [](const JsonTree& kind) { return kind.text() != "hash_moe"; });
  if (std::any_of(rest, kinds.end(), [](const JsonTree& kind) { return kind.text() != "moe"; })) {
    config.Refuse("mlp_layer_types", "must hold hash_moe for the first layers, and then only moe");
  }
  return rest - kinds.begin();
}

void AddDeepseek4Rope(const Config& config, uint32_t head, uint32_t indexer_head,
                      Blueprint& model) {
  constexpr char kShare[] = "partial_rotary_factor";
  const Config rope = RopeSection(config);
  const bool nested = rope.json()["main"].is_object() && rope.json()["compress"].is_object();
  const Config main = nested ? rope.Section("main") : config;
  const Config compress = nested ? rope.Section("compress") : rope;

  const bool counted =
      !nested && main.json()[kShare].is_null() && config.json().Has("qk_rope_head_dim");
  const double share = main.Positive(kShare, nested ? 1 : 0.125);
  const uint32_t rotated = counted ? config.Size("qk_rope_head_dim")
                                   : static_cast<uint32_t>(head * std::min(share, 2.0));
  if (rotated == 0 || rotated % 2 != 0 || rotated > std::min(head, indexer_head)) {
    main.Refuse(counted ? "qk_rope_head_dim" : kShare,
                "must rotate an even number of channels, within head_dim and index_head_dim");
  }
  if (nested) {
    main.Choice(RopeTypeKey(main), {"default"});
    if (compress.Positive(kShare, 1) != share)
      compress.Refuse(kShare, "must be the same as main's");
  }
  const double compress_base = config.Positive("compress_rope_theta", 160000);
  model.Set("rope.dimension_count", rotated);
  model.Set("rope.freq_base", static_cast<float>(main.Positive("rope_theta", 10000)));
  model.Set("attention.compress_rope_freq_base",
            static_cast<float>(nested ? compress.Positive("rope_theta") : compress_base));
  AddYarn(compress, nested, model);
}

}  // namespace assay
