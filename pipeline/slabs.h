// Cuts a plan into slabs of whole rows, and fits their buffers into a memory limit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/plan.h"

namespace assay {

// How a tensor's rows get from the source to the writer.
enum class Route {
  kCopy,      // The type is unchanged, and not a float type.
  kEncode,    // The source is a float type.
  kTranscode  // The source is decoded to F32 first.
};

Route RouteOf(TensorType from, TensorType to);

// What each thread needs, in bytes.
struct SlabBuffers {
  int64_t stored = 0;  // Rows to copy or decode.
  int64_t input = 0;   // The encoder's two.
  int64_t output = 0;

  int64_t total() const { return stored + input + output; }
};

class Slabs {
 public:
  struct Rows {
    size_t tensor;  // Its index in the plan.
    int64_t first, count;
  };

  // Slabs have about `weights` weights, or fewer if `threads` sets of buffers would then pass
  // `max_memory`. Where single rows are still too large, there are fewer threads.
  static absl::StatusOr<Slabs> Cut(const ModelSource& source, const Plan& plan, int64_t weights,
                                   int threads, int64_t max_memory);

  int64_t size() const { return tensors_.empty() ? 0 : tensors_.back().end; }
  Rows operator[](int64_t index) const;

  const SlabBuffers& buffers() const { return buffers_; }
  int threads() const { return threads_; }

 private:
  struct Tensor {
    int64_t rows, slab_rows;
    int64_t end;  // The index after its last slab.
  };

  Slabs(const ModelSource& source, const Plan& plan, int64_t weights);

  std::vector<Tensor> tensors_;
  SlabBuffers buffers_;
  int threads_ = 1;
};

}  // namespace assay
