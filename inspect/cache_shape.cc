#include "inspect/cache_shape.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "base/status.h"
#include "gguf/roles.h"

namespace assay {
namespace {

constexpr int64_t kMaxSize = 1 << 20;

// In these, llama.cpp takes every layer but the last of each period as sliding, unless told.
constexpr std::pair<const char*, int> kSlidingPeriods[] = {
    {"gemma2", 2}, {"gemma3", 6}, {"gemma3n", 5}, {"cohere2", 4}, {"gpt-oss", 2}, {"olmo2", 4}};

// Reads the architecture's keys. The first error sticks, and reads after it give zero.
class Sizes {
 public:
  Sizes(const Metadata& metadata, std::string architecture)
      : metadata_(metadata), prefix_(std::move(architecture) + ".") {}

  const absl::Status& status() const { return status_; }

  const Array* List(const std::string& key) const {
    return std::get_if<Array>(metadata_.Find(prefix_ + key));
  }

  int64_t Get(const std::string& key, std::optional<int64_t> fallback = {}) {
    const std::string name = prefix_ + key;
    const auto size = fallback ? metadata_.GetInt(name, *fallback) : metadata_.GetInt(name);
    status_.Update(size.status());
    return Checked(key, size.value_or(0));
  }

  // From one number, or from a list that has one for each layer.
  std::vector<int64_t> PerLayer(const std::string& key, int64_t layers) {
    const Array* list = List(key);
    std::vector<int64_t> sizes;
    if (list == nullptr) {
      sizes.assign(layers, Get(key));
    } else if (const auto* flags = std::get_if<std::vector<bool>>(&list->items)) {
      sizes.assign(flags->begin(), flags->end());
    } else {
      const auto numbers = metadata_.GetInts(prefix_ + key);
      status_.Update(numbers.status());
      sizes = numbers.value_or(sizes);
    }
    if (std::ssize(sizes) < layers) {
      status_.Update(
          InvalidInput("%s%s has %d entries for %d layers", prefix_, key, sizes.size(), layers));
    }
    sizes.resize(layers);
    for (int64_t& size : sizes) size = Checked(key, size);
    return sizes;
  }

  bool Has(const std::string& key) const { return metadata_.Has(prefix_ + key); }

 private:
  int64_t Checked(const std::string& key, int64_t size) {
    if (size < 0 || size > kMaxSize) {
      status_.Update(InvalidInput("%s%s is %d, not from 0 to %d", prefix_, key, size, kMaxSize));
    }
    return status_.ok() ? size : 0;
  }

  const Metadata& metadata_;
  const std::string prefix_;
  absl::Status status_;
};

// Not zero for each layer that attends only to a window.
std::vector<int64_t> SlidingLayers(Sizes& sizes, const std::string& architecture, int64_t layers) {
  const std::string key = "attention.sliding_window_pattern";
  if (sizes.List(key) != nullptr) return sizes.PerLayer(key, layers);
  int64_t period = 1;
  for (const auto& [name, usual] : kSlidingPeriods) {
    if (architecture == name) period = usual;
  }
  period = sizes.Get(key, period);
  std::vector<int64_t> sliding(layers);
  for (int64_t i = 0; i < layers; ++i) sliding[i] = period == 0 || i % period < period - 1;
  return sliding;
}

// ds4's files declare a layer for further tokens that `block_count` does not count.
int64_t TrunkLayers(const GgufIndex& model, Sizes& sizes) {
  const int64_t all = sizes.Get("block_count");
  bool has_last = false;
  bool last_predicts = false;
  for (const TensorInfo& tensor : model.tensors()) {
    if (LayerOf(tensor.name) != all - 1) continue;
    has_last = true;
    last_predicts |= absl::StrContains(tensor.name, ".nextn.");
  }
  return has_last && !last_predicts ? all : all - sizes.Get("nextn_predict_layers", 0);
}

absl::StatusOr<std::vector<CachedLayer>> CompressingLayers(Sizes& sizes, int64_t layers) {
  constexpr int64_t kIndexedRatio = 4;
  const int64_t window = sizes.Get("attention.sliding_window");
  std::vector<CachedLayer> cached;
  for (const int64_t ratio : sizes.PerLayer("attention.compress_ratios", layers)) {
    cached.push_back(
        {.heads = 1,
         .key_size = sizes.Get("attention.key_length"),
         .window = window,
         .assay_window = window,
         .compressing = true,
         .ratio = ratio,
         .index_size = ratio == kIndexedRatio ? sizes.Get("attention.indexer.key_length") : 0});
  }
  ASSAY_RETURN_IF_ERROR(sizes.status());
  return cached;
}

}  // namespace

absl::StatusOr<std::vector<CachedLayer>> CachedLayers(const GgufIndex& model) {
  const Metadata& metadata = model.metadata();
  ASSAY_ASSIGN_OR_RETURN(const std::string architecture,
                         metadata.GetString("general.architecture"));
  ASSAY_ASSIGN_OR_RETURN(const bool causal,
                         metadata.GetBool(architecture + ".attention.causal", true));
  std::vector<CachedLayer> cached;
  if (!causal) return cached;

  Sizes sizes(metadata, architecture);
  const int64_t layers =
      std::max<int64_t>(0, TrunkLayers(model, sizes) - sizes.Get("attention.shared_kv_layers", 0));
  if (architecture == "deepseek4") return CompressingLayers(sizes, layers);
  const std::vector<int64_t> heads = sizes.PerLayer("attention.head_count", layers);
  const std::vector<int64_t> kv_heads = sizes.Has("attention.head_count_kv")
                                            ? sizes.PerLayer("attention.head_count_kv", layers)
                                            : heads;
  const std::vector<int64_t> sliding = SlidingLayers(sizes, architecture, layers);
  const int64_t width = sizes.Get("embedding_length");
  const int64_t window = sizes.Get("attention.sliding_window", 0);
  const bool patterned = std::ranges::any_of(sliding, std::identity()) ||
                         sizes.Has("attention.sliding_window_pattern");
  const bool latent = sizes.Has("attention.key_length_mla");

  // A layer that has tensors, but none of these, does not attend.
  std::map<int64_t, std::optional<TensorType>> outputs;
  for (const TensorInfo& tensor : model.tensors()) {
    const std::optional<int> layer = LayerOf(tensor.name);
    if (!layer) continue;
    std::optional<TensorType>& output = outputs[*layer];
    if (absl::StrContains(tensor.name, ".attn_output") && tensor.rows() > 1) output = tensor.type;
  }
  for (int64_t i = 0; i < layers; ++i) {
    if (kv_heads[i] == 0 || heads[i] == 0 || (outputs.contains(i) && !outputs[i])) continue;
    const auto head_size = [&](const std::string& key) {
      const int64_t full = sizes.Get(key, width / heads[i]);
      return sliding[i] != 0 ? sizes.Get(key + "_swa", full) : full;
    };
    cached.push_back({kv_heads[i], head_size("attention.key_length"),
                      latent ? 0 : head_size("attention.value_length"),
                      sliding[i] != 0 ? window : 0, outputs[i],
                      sliding[i] != 0 || !patterned ? window : 0});
  }
  ASSAY_RETURN_IF_ERROR(sizes.status());
  return cached;
}

}  // namespace assay
