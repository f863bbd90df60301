// Each warp of a block copies units of weights ahead, into slots of its own at the start of shared
// memory. Loading them into registers is no substitute: a warp that needs one such load waits for
// all. Every method is called by a whole warp.
#pragma once

#include <algorithm>

#include "kernels/cuda/barrier.cuh"
#include "kernels/portable.h"

namespace assay::cuda {

constexpr int kRingWarps = 16;

// The units of one or two matrices. Those of the second are numbered on from the first's.
struct Units {
  const std::byte* bases[2];
  int first_count, count;

  ASSAY_DEVICE const std::byte* At(int unit, int unit_bytes) const {
    return (unit < first_count ? bases[0] : bases[1]) + unit * unit_bytes;
  }
};

class UnitRing {
 public:
  static constexpr int kMaxSlots = kWarpLanes;

  static ASSAY_PORTABLE int Bytes(int slots, int unit_bytes) {
    return slots * kRingWarps * (unit_bytes + sizeof(Barrier)) + 2 * sizeof(Barrier);
  }

  // Called by a whole block.
  ASSAY_DEVICE UnitRing(int slots, int unit_bytes, int warp)
      : first_(DynamicShared() + warp * slots * unit_bytes),
        barriers_(reinterpret_cast<Barrier*>(DynamicShared() + kRingWarps * slots * unit_bytes) +
                  warp * slots),
        slots_(slots) {
#if __CUDA_ARCH__ >= 900
    if (Lane() < slots + (warp == kRingWarps - 1)) barriers_[Lane()].Init(1);
    FenceForAsyncReaders();
    __syncthreads();
#else
    slots_ = slots >= Depth(unit_bytes) ? Depth(unit_bytes) : min(slots, 1);
#endif
  }

  ASSAY_DEVICE void FillAll(const Units& units, int unit_bytes, int warp, int first = 0) {
#pragma unroll 1
    for (int slot = first; slot < slots_; ++slot)
      Fill(slot, units, warp + slot * kRingWarps, unit_bytes);
  }

  // The same, and waits for the earlier kernels. While they run it fills one slot at a time, since
  // a long queue at the memory would hold up each of their loads. The first warp tells the others.
  ASSAY_DEVICE void FillWhileWaiting(const Units& units, int unit_bytes, int warp) {
    int slot = 0;
#if __CUDA_ARCH__ >= 900
    Barrier& ended = barriers_[(kRingWarps - warp) * slots_];
    while (slot < slots_ && warp + slot * kRingWarps < units.count) {
      if (warp == 0 || slot == 0 || barriers_[slot - 1].HasPassed(0)) {
        Fill(slot, units, warp + slot * kRingWarps, unit_bytes);
        ++slot;
      } else if (ended.HasPassed(0)) {
        break;
      } else {
        __nanosleep(40);
      }
    }
    AwaitEarlierKernels();
    if (threadIdx.x == 0) ended.Arrive();
#endif
    FillAll(units, unit_bytes, warp, slot);
  }

  template <int kUnitBytes>
  ASSAY_DEVICE const std::byte* Await() {
#if __CUDA_ARCH__ >= 900
    barriers_[at_.index].Await(at_.parity);
#else
    slots_ == 1 ? AwaitCopies<0>() : AwaitCopies<Depth(kUnitBytes) - 1>();
    __syncwarp();
#endif
    return first_ + at_.index * kUnitBytes;
  }

  // Once the awaited unit has been read.
  ASSAY_DEVICE void Release(const Units& units, int unit, int unit_bytes) {
    __syncwarp();
    Fill(at_.index, units, unit + slots_ * kRingWarps, unit_bytes);
    at_.Advance(slots_);
  }

 private:
  // Before Hopper, the wait for copies takes a constant.
  static ASSAY_DEVICE constexpr int Depth(int unit_bytes) {
    return std::max(1, (64 << 10) / (kRingWarps * unit_bytes));
  }

  ASSAY_DEVICE void Fill(int slot, const Units& units, int unit, int unit_bytes) {
    std::byte* to = first_ + slot * unit_bytes;
#if __CUDA_ARCH__ >= 900
    if (unit < units.count && ElectOneLane())
      barriers_[slot].ExpectCopyOnce(to, units.At(unit, unit_bytes), unit_bytes);
#else
    if (unit < units.count) {
      const auto* from = reinterpret_cast<const uint4*>(units.At(unit, unit_bytes)) + Lane();
      const int chunks = unit_bytes / sizeof(uint4);
#pragma unroll
      for (int i = 0; i < chunks; i += kWarpLanes) {
        if (i + Lane() < chunks) StartCopy(reinterpret_cast<uint4*>(to) + Lane() + i, from + i);
      }
    }
    CommitCopies();
#endif
  }

  std::byte* first_;
  Barrier* barriers_;
  int slots_;
  RingCursor at_;
};

}  // namespace assay::cuda
