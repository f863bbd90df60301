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
  // For what is read once, and would otherwise push code and activations out of the L2 cache.
  ASSAY_DEVICE void ExpectCopyOnce(void* shared, const void* global, int bytes) {
    Expect(bytes);
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
        "[%1], %2, [%3], %4;" ::"r"(SharedAddress(shared)),
        "l"(global), "r"(bytes), "r"(SharedAddress(this)), "l"(policy)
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

// Shows ordinary stores to the copy engine and the tensor cores.
ASSAY_DEVICE void FenceForAsyncReaders() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// True in one lane. Unlike a test of the lane's number, this tells the compiler so.
ASSAY_DEVICE bool ElectOneLane() {
  uint32_t elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected;
}

}  // namespace assay::cuda
