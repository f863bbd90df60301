#include "quantize/pruning.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "base/status.h"
#include "gguf/roles.h"

namespace assay {

absl::StatusOr<Pruning> Pruning::Create(std::span<const LayerRange> ranges, int64_t layers,
                                        std::span<const TensorInfo> tensors) {
  Pruning pruning;
  pruning.layers_ = layers;
  if (ranges.empty()) return pruning;
  if (const absl::Status status = CheckLayerRanges(ranges, layers); !status.ok()) {
    return InvalidInput("--prune-layers %s", status.message());
  }
  if (std::ranges::count(tensors, "per_layer_token_embd.weight", &TensorInfo::name) > 0) {
    return InvalidInput("--prune-layers cannot cut layers out of per_layer_token_embd.weight");
  }
  std::set<int> dropped;
  for (const TensorInfo& tensor : tensors) {
    const std::optional<int> layer = LayerOf(tensor.name);
    if (InLayerRanges(ranges, layers, layer)) dropped.insert(*layer);
  }
  pruning.dropped_.assign(dropped.begin(), dropped.end());
  if (dropped.empty()) return InvalidInput("--prune-layers matches no tensor named blk.N");
  if (pruning.layers_left() == 0) return InvalidInput("--prune-layers leaves no layer");
  return pruning;
}

int64_t Pruning::DroppedBelow(int64_t layer) const {
  return std::lower_bound(dropped_.begin(), dropped_.end(), layer) - dropped_.begin();
}

std::optional<std::string> Pruning::NewName(const std::string& name) const {
  const std::optional<int> layer = LayerOf(name);
  if (!layer || DroppedBelow(int64_t{*layer} + 1) == 0) return name;
  if (Drops(*layer)) return std::nullopt;
  constexpr absl::string_view kPrefix = "blk.";
  return absl::StrCat(kPrefix, *layer - DroppedBelow(*layer),
                      absl::ClippedSubstr(name, name.find('.', kPrefix.size())));
}

Array Pruning::KeptItems(const Array& array) const {
  return std::visit(
      [&]<typename Items>(const Items& items) {
        Items kept;
        for (int64_t layer = 0; layer < layers_; ++layer) {
          if (!Drops(layer)) kept.push_back(items[layer]);
        }
        return Array{std::move(kept)};
      },
      array.items);
}

void Pruning::Update(const std::string& architecture, Metadata& metadata) const {
  if (dropped_.empty()) return;
  const std::string prefix = architecture + ".";
  for (const auto& [key, value] : metadata.entries()) {
    const Array* array = std::get_if<Array>(&value);
    if (array == nullptr || !absl::StartsWith(key, prefix)) continue;
    // RoPE's four sections are not layers, even in a model of four. DeepSeek's ratios go on for
    // draft blocks that the file may lack.
    if (absl::EndsWith(key, ".compress_ratios")
            ? std::ssize(*array) >= layers_
            : std::ssize(*array) == layers_ && !absl::EndsWith(key, "_sections")) {
      metadata.Set(key, KeptItems(*array));
    }
  }
  const auto set = [&](const char* key, int64_t count) {
    metadata.Set(prefix + key, static_cast<uint32_t>(count));
  };
  set("block_count", layers_left());
  for (const char* key : {"leading_dense_block_count", "hash_layer_count"}) {
    const auto first = metadata.GetInt(prefix + key);
    if (first.ok()) set(key, *first - DroppedBelow(*first));
  }
  const auto last = metadata.GetInt(prefix + "nextn_predict_layers");
  if (last.ok() && *last > 0) {
    set("nextn_predict_layers", *last - (DroppedBelow(layers_) - DroppedBelow(layers_ - *last)));
  }
}

}  // namespace assay
