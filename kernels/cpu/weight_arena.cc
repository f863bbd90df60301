#include "kernels/cpu/weight_arena.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "kernels/portable.h"

namespace assay::cpu {
namespace {

constexpr size_t kSlabBytes = size_t{64} << 20;

// A buffer's share in its slab stands this far before it.
using Share = std::shared_ptr<std::byte>;
constexpr int kHeaderBytes = 64;

void Release(std::byte* buffer) {
  // Moved out first, because the last share unmaps its own header.
  const Share share = std::move(*reinterpret_cast<Share*>(buffer - kHeaderBytes));
}

}  // namespace

absl::StatusOr<Buffer> WeightArena::Allocate(size_t bytes) {
  const size_t needed = kHeaderBytes + RoundUp(bytes, kHeaderBytes);
  Share slab = slab_.lock();
  if (slab == nullptr || used_ + needed > size_) {
    const size_t size = std::max(needed, kSlabBytes);
    ASSAY_ASSIGN_OR_RETURN(slab, source_.Allocate(size));
    slab_ = slab;
    used_ = 0;
    size_ = size;
  }
  std::byte* header = slab.get() + std::exchange(used_, used_ + needed);
  new (header) Share(std::move(slab));
  return Buffer(header + kHeaderBytes, Release);
}

}  // namespace assay::cpu
