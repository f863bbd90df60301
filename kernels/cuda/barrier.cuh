// Bulk copies to shared memory, from Hopper on.
#pragma once

#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// Counts arrivals and copied bytes, in shared memory.
class Barrier {
 public:
  ASSAY_DEVICE void Init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(SharedAddress(this)), "r"(arrivals)
                 : "memory");
  }
  ASSAY_DEVICE void Arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(SharedAddress(this)) : "memory");
  }
  ASSAY_DEVICE void Arrive(int times) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(SharedAddress(this)),
                 "r"(times)
                 : "memory");
  }
  // An arrival, after which the phase lasts until copies have brought so many bytes.
  ASSAY_DEVICE void Expect(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(SharedAddress(this)),
        "r"(bytes)
        : "memory");
  }
  // Aligned to 16 bytes.
  ASSAY_DEVICE void ExpectCopy(void* shared, const void* global, int bytes) {
    Expect(bytes);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(SharedAddress(shared)),
        "l"(global), "r"(bytes), "r"(SharedAddress(this))
        : "memory");
  }
  // After Expect(), for what is read once.
  ASSAY_DEVICE void CopyOnce(void* shared, const void* global, int bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
        "[%1], %2, [%3], %4;" ::"r"(SharedAddress(shared)),
        "l"(global), "r"(bytes), "r"(SharedAddress(this)), "l"(EvictFirst())
        : "memory");
  }
  // Called by a whole warp.
  ASSAY_DEVICE bool HasPassed(uint32_t parity) {
    uint32_t passed;
    asm volatile(
        "{ .reg .pred done; mbarrier.test_wait.parity.shared::cta.b64 done, [%1], %2; selp.u32 %0, "
        "1, 0, done; }"
        : "=r"(passed)
        : "r"(SharedAddress(this)), "r"(parity)
        : "memory");
    return __any_sync(kAllLanes, passed);
  }
  ASSAY_DEVICE void Await(uint32_t parity) {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(SharedAddress(this)),
        "r"(parity)
        : "memory");
  }

 private:
  uint64_t state_;
};

// A place in a ring of barriers.
struct RingCursor {
  int index = 0;
  uint32_t parity = 0;

  ASSAY_DEVICE void Advance(int size) {
    if (++index == size) index = 0, parity ^= 1;
  }
};

// For a counter in shared memory, which is zero before the first of `count` and after the last.
ASSAY_DEVICE bool ArrivesLast(uint32_t* counter, uint32_t count) {
  uint32_t before;
  asm volatile("atom.inc.acq_rel.cta.shared.u32 %0, [%1], %2;"
               : "=r"(before)
               : "r"(SharedAddress(counter)), "r"(count - 1)
               : "memory");
  return before == count - 1;
}

// Shows ordinary stores to the copy engine and the tensor cores.
ASSAY_DEVICE void FenceForAsyncReaders() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace assay::cuda
