// Hopper's own instructions: products by groups of four warps, which read an operand straight from
// shared memory, and the bulk copies that feed them. Other targets compile their kernels empty.
#pragma once

#include "kernels/arithmetic/attention.h"
#include "kernels/cuda/barrier.cuh"
#include "kernels/cuda/fragment.cuh"

namespace assay::cuda {

// Products of unsigned with signed bytes came with CUDA 12.4.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && CUDART_VERSION >= 12040
constexpr bool kHasWarpGroups = true;
#else
constexpr bool kHasWarpGroups = false;
#endif

constexpr int kGroupWarps = 4;
constexpr int kGroupThreads = kGroupWarps * kWarpLanes;

// One warp fills the stages in turn, and others read them.
template <typename Stage, int kStages>
struct StageRing {
  alignas(512) Stage stages[kStages];
  Barrier filled[kStages], drained[kStages];

  // Called by a whole block.
  ASSAY_DEVICE void Init(int filling_lanes, int reading_warps) {
    if (threadIdx.x < kStages) {
      filled[threadIdx.x].Init(filling_lanes);
      drained[threadIdx.x].Init(reading_warps);
      FenceForAsyncReaders();
    }
    __syncthreads();
  }

  // Called by each filling lane, with its part of the stage or with no bytes.
  ASSAY_DEVICE void Fill(RingCursor& at, int offset, const void* from, int bytes) {
    drained[at.index].Await(at.parity ^ 1);
    Barrier& barrier = filled[at.index];
    bytes > 0
        ? barrier.ExpectCopy(reinterpret_cast<std::byte*>(&stages[at.index]) + offset, from, bytes)
        : barrier.Arrive();
    at.Advance(kStages);
  }

  ASSAY_DEVICE const Stage& AwaitData(RingCursor at) {
    filled[at.index].Await(at.parity);
    return stages[at.index];
  }

  // Called by a whole warp.
  ASSAY_DEVICE void Release(RingCursor& at) {
    __syncwarp();
    if (Lane() == 0) drained[at.index].Arrive();
    at.Advance(kStages);
  }
};

// The group that copies gives its registers to those that compute.
constexpr int kCopierRegisters = 24;

template <int kComputingGroups>
ASSAY_DEVICE void TakeRegisters() {
  constexpr int kCount = (512 - kCopierRegisters) / kComputingGroups / 8 * 8;
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

ASSAY_DEVICE void GiveUpRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCopierRegisters));
}

// Rows of an operand in shared memory, 32 bytes deep.
class SharedOperand {
 public:
  // Octets of rows lie `stride` bytes apart.
  ASSAY_DEVICE SharedOperand(const Fragment* first, int stride)
      : low_(SharedAddress(first) / 16 | 1 << 16), high_(stride / 16 | 2U << 30) {}

  // An octet is two plain blocks of 8 rows by 16 bytes.
  static ASSAY_DEVICE SharedOperand Plain(const void* first) {
    return {SharedAddress(first) / 16 | 128 / 16 << 16, 256 / 16};
  }

  ASSAY_DEVICE SharedOperand Moved(int bytes) const { return {low_ + bytes / 16, high_}; }

  // Deeper by `step` times 32 bytes, in octets of consecutive fragments.
  ASSAY_DEVICE SharedOperand AtStep(int step) const {
    return Moved(step / 2 * sizeof(Fragment) + step % 2 * 32);
  }

  ASSAY_DEVICE uint64_t descriptor() const { return uint64_t{high_} << 32 | low_; }

 private:
  ASSAY_DEVICE SharedOperand(uint32_t low, uint32_t high) : low_(low), high_(high) {}

  uint32_t low_, high_;
};

// The compiler does not know when the tensor cores read and write registers. This keeps their
// other uses on their side of a wait.
template <int kCount>
ASSAY_DEVICE void Pin(uint32_t (&registers)[kCount]) {
#pragma unroll
  for (uint32_t& value : registers) asm volatile("" : "+r"(value)::"memory");
}

template <int kCount>
ASSAY_DEVICE void Pin(float (&registers)[kCount]) {
#pragma unroll
  for (float& value : registers) asm volatile("" : "+f"(value)::"memory");
}

ASSAY_DEVICE void BeginProducts() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
ASSAY_DEVICE void CommitProducts() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kLeftRunning>
ASSAY_DEVICE void AwaitProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeftRunning) : "memory");
}

// The left operand. The right one has signed bytes, or halves.
enum class Left { kSigned, kUnsigned, kSignedShared, kHalves };

#define ASSAY_SUMS_32 "%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21"
#define ASSAY_SUMS_64 \
  ASSAY_SUMS_32 ",%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37"
#define ASSAY_SUMS_96 \
  ASSAY_SUMS_64 ",%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53"
#define ASSAY_SUMS_128 \
  ASSAY_SUMS_96 ",%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67,%68,%69"
#define ASSAY_BIND_4(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define ASSAY_BIND_16(i) \
  ASSAY_BIND_4(i), ASSAY_BIND_4(i + 4), ASSAY_BIND_4(i + 8), ASSAY_BIND_4(i + 12)
#define ASSAY_BIND_32 ASSAY_BIND_16(0)
#define ASSAY_BIND_64 ASSAY_BIND_32, ASSAY_BIND_16(16)
#define ASSAY_BIND_96 ASSAY_BIND_64, ASSAY_BIND_16(32)
#define ASSAY_BIND_128 ASSAY_BIND_96, ASSAY_BIND_16(48)
// The operands are bound as outputs so that the sums, whose number varies, can come last.
#define ASSAY_WGMMA(columns, types, operands)                                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns types " {" ASSAY_SUMS_##columns \
               "}, " operands ";"                                                           \
               : "+r"(left.x), "+r"(left.y), "+r"(left.z), "+r"(left.w), "+l"(shared_left), \
                 "+l"(right), ASSAY_BIND_##columns)
#define ASSAY_WGMMA_OF_WIDTH(types, operands)                   \
  if constexpr (kCount == 16) ASSAY_WGMMA(32, types, operands); \
  if constexpr (kCount == 32) ASSAY_WGMMA(64, types, operands); \
  if constexpr (kCount == 48) ASSAY_WGMMA(96, types, operands); \
  if constexpr (kCount == 64) ASSAY_WGMMA(128, types, operands);
#define ASSAY_INTEGER_WGMMA(types, left)                   \
  if (adds) {                                              \
    ASSAY_WGMMA_OF_WIDTH("k32.s32." types, left ", %5, 1") \
  } else {                                                 \
    ASSAY_WGMMA_OF_WIDTH("k32.s32." types, left ", %5, 0") \
  }

template <Left kLeft, int kCount>
ASSAY_DEVICE void IssueProduct(uint32_t (&sums)[kCount], bool adds, uint4 left,
                               uint64_t shared_left, uint64_t right) {
  if constexpr (kLeft == Left::kSigned) {
    ASSAY_INTEGER_WGMMA("s8.s8", "{%0,%1,%2,%3}")
  } else if constexpr (kLeft == Left::kUnsigned) {
    ASSAY_INTEGER_WGMMA("u8.s8", "{%0,%1,%2,%3}")
  } else if constexpr (kLeft == Left::kSignedShared) {
    ASSAY_INTEGER_WGMMA("s8.s8", "%4")
  } else {
    ASSAY_WGMMA_OF_WIDTH("k16.f32.f16.f16", "{%0,%1,%2,%3}, %5, 0, 1, 1, 0")
  }
}

// Starts the product of 64 rows and 2 * kCount columns. Each warp has 16 rows, and its lanes have
// the sums of each eight columns as in mma.cuh. `left` is the lane's word of the first 16 bytes of
// its upper and its lower row, and then the same of the other 16. `adds` must be a constant.
template <Left kLeft, int kCount>
ASSAY_DEVICE void StartProduct(uint32_t (&sums)[kCount], bool adds, const uint32_t (&left)[4],
                               SharedOperand right) {
  IssueProduct<kLeft>(sums, adds, {left[0], left[1], left[2], left[3]}, 0, right.descriptor());
}

template <int kCount>
ASSAY_DEVICE void StartProduct(uint32_t (&sums)[kCount], bool adds, SharedOperand left,
                               SharedOperand right) {
  IssueProduct<Left::kSignedShared>(sums, adds, {}, left.descriptor(), right.descriptor());
}

// A product of limbs in one set of registers: the high part, and then the cross parts added to 256
// times that.
template <int kCount, typename StartHigh, typename StartCross>
ASSAY_DEVICE void MultiplyLimbs(uint32_t (&sums)[kCount], StartHigh start_high,
                                StartCross start_cross) {
  BeginProducts();
  start_high();
  CommitProducts();
  AwaitProducts<0>();
  Pin(sums);
#pragma unroll
  for (uint32_t& sum : sums) sum = JoinLimbs(sum, 0);
  Pin(sums);
  BeginProducts();
  start_cross();
  CommitProducts();
  AwaitProducts<0>();
  Pin(sums);
}

}  // namespace assay::cuda
