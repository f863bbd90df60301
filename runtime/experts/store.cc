#include "runtime/experts/store.h"

#include <utility>

#include "base/status.h"
#include "kernels/arithmetic/mix.h"

namespace assay {

FeedForward ExpertStore::LoadLayer(WeightLoader& weights, const std::string& prefix, float limit,
                                   ExpertRange range) const {
  FeedForward layer = LoadGatedFeedForward(weights, prefix, "_exps", sizes_.width, sizes_.hidden,
                                           {sizes_.experts, range.first, range.count});
  layer.limit = limit;
  return layer;
}

int ExpertStore::AddLayer(WeightLoader& weights, const std::string& prefix, float limit) {
  file_ = weights.file();
  main_ = &weights.arena().backend();
  layers_.push_back({prefix, LoadLayer(weights, prefix, limit, {})});
  return layers() - 1;
}

absl::Status ExpertStore::Load(std::span<const ExpertOwner> owners) {
  holdings_.clear();
  std::vector<Holding> loaded;
  for (const ExpertOwner& owner : owners) {
    Holding& holding = loaded.emplace_back(Holding{owner, Arena(*owner.backend)});
    WeightLoader weights(file_, holding.arena);
    for (const Layer& layer : layers_) {
      holding.layers.push_back(
          LoadLayer(weights, layer.prefix, layer.shapes.limit, holding.range()));
    }
    ASSAY_RETURN_IF_ERROR(owners.size() > 1 ? WithContext(weights.status(), owner.device.name)
                                            : weights.status());
  }
  holdings_ = std::move(loaded);
  return absl::OkStatus();
}

absl::Status ExpertStore::LoadWhole(const Device& device) {
  return Load({{{device, main_, ExpertRange{0, sizes_.experts}}}});
}

size_t ExpertStore::BytesPerExpert(const Backend& backend) const {
  size_t bytes = 0;
  for (const Layer& layer : layers_) {
    for (const Linear& stack : {layer.shapes.gate, layer.shapes.up, layer.shapes.down}) {
      Matrix one = stack.matrix;
      one.members = 1;
      bytes += backend.LoadedBytes(one) + (IsMix(one.type) ? sizeof(MixLevels) : 0);
    }
  }
  return bytes;
}

}  // namespace assay
