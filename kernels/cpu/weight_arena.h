#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/backend.h"

namespace assay::cpu {

// Cuts buffers from large slabs, so that small matrices lie in huge pages too: those fill several
// times faster, and stream without misses in the TLB. A slab lives as long as any of its buffers.
class WeightArena {
 public:
  explicit WeightArena(Backend& source) : source_(source) {}

  // Filled with zeros.
  absl::StatusOr<Buffer> Allocate(size_t bytes);

 private:
  Backend& source_;
  std::weak_ptr<std::byte> slab_;
  size_t used_ = 0;
  size_t size_ = 0;
};

}  // namespace assay::cpu
