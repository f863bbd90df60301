// Drops whole layers from a model, and numbers the rest anew.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/layer_range.h"
#include "gguf/model_source.h"

namespace assay {

class Pruning {
 public:
  // With no ranges, nothing is dropped.
  static absl::StatusOr<Pruning> Create(std::span<const LayerRange> ranges, int64_t layers,
                                        std::span<const TensorInfo> tensors);

  int64_t layers_left() const { return layers_ - std::ssize(dropped_); }

  // Nothing for a tensor that is dropped.
  std::optional<std::string> NewName(const std::string& name) const;

  // Corrects the counts of layers, and the arrays that have an item for each.
  void Update(const std::string& architecture, Metadata& metadata) const;

 private:
  int64_t DroppedBelow(int64_t layer) const;
  bool Drops(int64_t layer) const { return DroppedBelow(layer + 1) != DroppedBelow(layer); }
  Array KeptItems(const Array& array) const;

  int64_t layers_ = 0;
  std::vector<int> dropped_;  // Sorted.
};

}  // namespace assay
