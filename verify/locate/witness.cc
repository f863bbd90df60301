#include "verify/locate/witness.h"

#include <algorithm>

#include "kernels/portable.h"

namespace assay::locate {

absl::StatusOr<LoadedMatrix> Witness::Load(const Matrix& matrix, bool multiplied) {
  const size_t bytes = multiplied ? fast_.LoadedBytes(matrix) : 0;
  if (bytes > spare_bytes_) return definition_.Load(matrix, multiplied);
  spare_bytes_ -= bytes;
  return fast_.Load(matrix, multiplied);
}

size_t Witness::FastCacheBytes(const CacheShape& shape) const {
  return RoundUp(fast_.CacheBytes(shape), size_t{64});
}

// Each has its own layout for keys and values, so a cache holds both.
size_t Witness::CacheBytes(const CacheShape& shape) const {
  return FastCacheBytes(shape) + definition_.CacheBytes(shape);
}

void Witness::Project(const ProjectionInput& input, std::span<const Projection> projections) {
  const bool packed =
      std::ranges::all_of(projections, [](const Projection& p) { return p.matrix.packed; });
  (packed ? next() : definition_).Project(input, projections);
}

void Witness::Attend(const AttentionOp& op) {
  AttentionOp defined = op;
  defined.cache += FastCacheBytes(op.shape);
  if (&next() == &definition_) return definition_.Attend(defined);
  // With this window, it fills its cache and does little else.
  defined.window = 1;
  if (op.appends) definition_.Attend(defined);
  fast_.Attend(op);
}

}  // namespace assay::locate
