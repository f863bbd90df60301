#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/encode/encoder.h"
#include "quantize/calibrate/workplace.h"

namespace assay::calibrate {

// Consecutive rows of a tensor: at most kTileRows.
struct RowRun {
  int64_t first = 0;
  int count = 0;
};

// The runs of `count` rows from `first`, or `most` of them that are evenly spread.
std::vector<RowRun> RunsOf(int64_t first, int64_t count, int64_t most = INT64_MAX);

// One thread's means to read a few rows, and to encode them as the pipeline would.
class RowEncoder {
 public:
  RowEncoder(const Workplace& place, size_t tensor, TensorType type, const MixCodebooks& codebooks);

  // Fails for a weight that the type cannot hold. The result lasts until the next call.
  absl::StatusOr<std::span<const float>> Read(RowRun run);

  // Takes rows of `columns` weights, and leaves what the result decodes to in their place.
  absl::StatusOr<std::span<const std::byte>> Encode(std::span<float> weights, int columns,
                                                    std::span<const float> importances,
                                                    int64_t first_row = 0);

 private:
  const Workplace& place_;
  size_t tensor_;
  TensorType type_;
  MixCodebooks codebooks_;
  std::vector<std::byte> stored_;
  std::vector<float> rows_;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace assay::calibrate
