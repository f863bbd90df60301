#include "pipeline/slabs.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "kernels/blocks/block_types.h"
#include "kernels/encode/encoder.h"

namespace assay {
namespace {

// Any multiple of this many rows is a whole number of the encoders' widest tiles.
constexpr int64_t kRowsPerTile = 16;

// Below this, the cost of a slab is its system calls, and fewer threads serve better.
constexpr int64_t kSmallestSlab = 1 << 12;

}  // namespace

Route RouteOf(TensorType from, TensorType to) {
  if (CanRun(from) && FormOf(from).family == Family::kFloat) return Route::kEncode;
  return from == to ? Route::kCopy : Route::kTranscode;
}

Slabs::Slabs(const ModelSource& source, const Plan& plan, int64_t weights) {
  for (const PlannedTensor& planned : plan.tensors) {
    const TensorInfo& from = source.tensors()[planned.source];
    const int64_t rows = from.elements() == 0 ? 0 : from.rows();
    int64_t slab_rows = std::max<int64_t>(weights / std::max<int64_t>(from.columns(), 1), 1);
    if (slab_rows > kRowsPerTile) slab_rows -= slab_rows % kRowsPerTile;
    tensors_.push_back({rows, slab_rows, size() + (rows + slab_rows - 1) / slab_rows});

    const auto bytes = [&](TensorType type) {
      return std::min(rows, slab_rows) * RowBytes(type, from.columns());
    };
    const Route route = RouteOf(from.type, planned.type);
    if (route != Route::kEncode) buffers_.stored = std::max(buffers_.stored, bytes(from.type));
    if (route == Route::kCopy) continue;
    const int64_t input = bytes(route == Route::kEncode ? from.type : TensorType::kF32) +
                          (planned.importances.empty() ? 0 : ImportanceBytes(from.columns()));
    buffers_.input = std::max(buffers_.input, input);
    buffers_.output = std::max(buffers_.output, bytes(planned.type));
  }
}

absl::StatusOr<Slabs> Slabs::Cut(const ModelSource& source, const Plan& plan, int64_t weights,
                                 int threads, int64_t max_memory) {
  Slabs slabs(source, plan, weights);
  while (slabs.buffers_.total() > max_memory / threads && weights > kSmallestSlab) {
    weights /= 2;
    slabs = Slabs(source, plan, weights);
  }
  const int64_t each = std::max<int64_t>(slabs.buffers_.total(), 1);
  if (each > max_memory) {
    return InvalidInput("this model's rows need %s of memory, and the limit is %s",
                        FormatSize(each), FormatSize(max_memory));
  }
  slabs.threads_ = static_cast<int>(std::min<int64_t>(threads, max_memory / each));
  return slabs;
}

Slabs::Rows Slabs::operator[](int64_t index) const {
  const auto tensor = std::partition_point(tensors_.begin(), tensors_.end(),
                                           [&](const Tensor& t) { return t.end <= index; });
  const int64_t begin = tensor == tensors_.begin() ? 0 : (tensor - 1)->end;
  const int64_t first = (index - begin) * tensor->slab_rows;
  return {static_cast<size_t>(tensor - tensors_.begin()), first,
          std::min(tensor->slab_rows, tensor->rows - first)};
}

}  // namespace assay
