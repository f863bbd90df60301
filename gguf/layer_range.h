// Layers as users name them: "5", "2..7", "..7", "-4.." or "2-7", separated by commas.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

// Both ends are included. A negative one counts from the end, where -1 is the last layer.
struct LayerRange {
  int64_t first = 0;
  int64_t last = -1;
};

absl::StatusOr<std::vector<LayerRange>> ParseLayerRanges(absl::string_view text);

// Against a model of `layers` layers. An error lacks its subject: "names layer 9, but...".
absl::Status CheckLayerRanges(std::span<const LayerRange> ranges, int64_t layers);

// No ranges at all take everything, even a tensor outside the layers.
bool InLayerRanges(std::span<const LayerRange> ranges, int64_t layers, std::optional<int> layer);

}  // namespace assay
