#pragma once

#include <cstddef>
#include <cstdint>

namespace assay::cpu {

constexpr int kCacheLine = 64;

// Asks for memory ahead of its use, a piece at a time: a core that has asked for too much at once
// stops computing. Addresses are integers, because they may pass the end of the array.
class Prefetcher {
 public:
  explicit Prefetcher(const void* start) : next_(reinterpret_cast<uintptr_t>(start)) {}

  __attribute__((always_inline)) void Advance(size_t bytes) {
#pragma GCC unroll 8
    for (size_t offset = 0; offset < bytes; offset += kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + offset));
    }
    next_ += bytes;
  }

  // Does nothing once it has reached `end`.
  __attribute__((always_inline)) void AdvanceTowards(const void* end, size_t bytes) {
    if (next_ < reinterpret_cast<uintptr_t>(end)) Advance(bytes);
  }

 private:
  uintptr_t next_;
};

}  // namespace assay::cpu
