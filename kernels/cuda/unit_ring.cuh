// Before Hopper, each warp copies its units of weights ahead, into slots of its own. Loading them
// into registers is no substitute: a warp that needs one such load waits for all. Every method is
// called by a whole warp.
#pragma once

#include "kernels/cuda/task.cuh"

namespace assay::cuda {

class UnitRing {
 public:
  template <typename Barriers>
  ASSAY_DEVICE UnitRing(const ChainArguments& /*chain*/, Barriers& /*unused*/) {}

  ASSAY_DEVICE void Start(const Stage& stage, const Task& task, int member, int warp) {
    const Job& job = *task.job;
    slots_ = job.ring_units, slot_ = 0;
    first_ = DynamicShared() + job.end_at + warp * slots_ * job.unit_bytes;
    units_ = task.UnitsOf(stage, member);
#pragma unroll 1
    for (int slot = 0; slot < slots_; ++slot) Fill(slot, warp + slot * kTeamWarps, job.unit_bytes);
  }

  template <int kUnitBytes>
  ASSAY_DEVICE const std::byte* Await(const Job& /*job*/, int /*unit*/) {
    slots_ == 1 ? AwaitCopies<0>() : AwaitCopies<UnitsAhead(kUnitBytes) - 1>();
    __syncwarp();
    return first_ + slot_ * kUnitBytes;
  }

  // Once the awaited unit has been read.
  template <int kUnitBytes>
  ASSAY_DEVICE void Release(int unit) {
    __syncwarp();
    Fill(slot_, unit + slots_ * kTeamWarps, kUnitBytes);
    if (++slot_ == slots_) slot_ = 0;
  }

  ASSAY_DEVICE void End(const Task& /*task*/) {}

 private:
  ASSAY_DEVICE void Fill(int slot, int unit, int unit_bytes) {
    if (unit < units_.count) {
      const auto* from = reinterpret_cast<const uint4*>(units_.At(unit, unit_bytes)) + Lane();
      auto* to = reinterpret_cast<uint4*>(first_ + slot * unit_bytes) + Lane();
      const int chunks = unit_bytes / sizeof(uint4);
#pragma unroll
      for (int i = 0; i < chunks; i += kWarpLanes) {
        if (i + Lane() < chunks) StartCopy(to + i, from + i);
      }
    }
    CommitCopies();
  }

  Units units_;
  std::byte* first_;
  int slots_, slot_;
};

}  // namespace assay::cuda
