#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gguf/tensor_type.h"
#include "kernels/encode/search.h"
#include "kernels/portable.h"

namespace assay {

// No back end reads more weights than this at once.
inline constexpr int kLongestTile = 16 * 256;

// A run of weights to encode. Each back end gives the same bytes, and returns false, leaving `out`
// undefined, if a weight is not finite or is too large for the target.
struct EncodeJob {
  TensorType source = TensorType::kF32;  // F32, F16 or BF16.
  TensorType target = TensorType::kF32;
  Search search;
  int64_t count = 0;  // A whole number of the target's blocks.
  const std::byte* weights = nullptr;
  std::byte* out = nullptr;  // Both are aligned for their types.

  // Null, or one for each column of the rows in `weights`, repeated for kLongestTile more. They
  // lie between 2^-20 and 2^20.
  const float* importances = nullptr;
  int64_t columns = 0;
};

// Brings them into the range where the search's sums can neither overflow nor vanish, and repeats
// them as an EncodeJob needs.
void PrepareImportances(std::span<const float> importances, float* out);

// Where a tile, a run of blocks that are encoded side by side, finds its input.
struct TileInput {
  TensorType type;
  const void* weights;
  const float* importances;  // May be null.
};

// The tile that starts at weight `first` of a job.
ASSAY_PORTABLE TileInput TileAt(const EncodeJob& job, int64_t first) {
  return {job.source, job.weights + first * (job.source == TensorType::kF32 ? 4 : 2),
          job.importances == nullptr ? nullptr : job.importances + first % job.columns};
}

bool EncodeScalar(const EncodeJob& job);
bool EncodeSimd(const EncodeJob& job);

}  // namespace assay
