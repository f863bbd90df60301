// The weights of a model's routed experts, on one or more devices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "runtime/experts/route_balance.h"
#include "runtime/feed_forward.h"

namespace assay {

struct ExpertSizes {
  int width = 0;
  int hidden = 0;
  int experts = 0;  // Zero in a dense model.
  int slots = 0;
  Scoring scoring = Scoring::kSoftmax;
  bool normalized = true;
  float scale = 1;
};

// How fast an owner runs routes. Only the ratios between owners matter.
struct Rates {
  double decode = 1;
  double prefill = 1;
};

struct ExpertOwner {
  Device device;
  Backend* backend = nullptr;  // Must outlive the model.
  std::optional<ExpertRange> range;
  std::optional<Rates> rates;
  // Without a range, an owner takes all that its memory holds, or else just what others left.
  bool overflow_only = false;

  bool is_gpu() const { return device.kind == Device::Kind::kCuda; }
};

// An owner's experts: the same range in every layer.
struct Holding {
  ExpertOwner owner;
  Arena arena;
  std::vector<FeedForward> layers;
  mutable int64_t routes = 0;  // Run so far. Not counted while the store is whole.

  ExpertRange range() const { return owner.range.value_or(ExpertRange{}); }
};

class ExpertStore {
 public:
  ExpertStore() = default;
  explicit ExpertStore(const ExpertSizes& sizes) : sizes_(sizes) {}

  // Checks a layer's tensors without loading them, and returns its index here. `limit` is that of
  // FeedForward.
  int AddLayer(WeightLoader& weights, const std::string& prefix, float limit);

  // Gives each owner its range, which it must have. After an error, none holds anything.
  absl::Status Load(std::span<const ExpertOwner> owners);

  // Gives all to the back end that has the rest of the model.
  absl::Status LoadWhole(const Device& device = {});

  const ExpertSizes& sizes() const { return sizes_; }
  int layers() const { return static_cast<int>(layers_.size()); }
  std::span<const Holding> holdings() const { return holdings_; }
  std::span<Holding> holdings() { return holdings_; }

  // Whether that is the back end of the rest of the model.
  bool IsMain(const ExpertOwner& owner) const { return owner.backend == main_; }
  bool is_whole() const { return holdings_.size() == 1 && IsMain(holdings_.front().owner); }

  // In all layers together.
  size_t BytesPerExpert(const Backend& backend) const;

 private:
  struct Layer {
    std::string prefix;
    FeedForward shapes;
  };

  FeedForward LoadLayer(WeightLoader& weights, const std::string& prefix, float limit,
                        ExpertRange range) const;

  ExpertSizes sizes_;
  ModelFile file_;
  Backend* main_ = nullptr;
  std::vector<Layer> layers_;
  std::vector<Holding> holdings_;
};

}  // namespace assay
