// The instructions that C++ cannot spell, with stand-ins for GPUs that lack them.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#define ASSAY_DEVICE __device__ __forceinline__

// Caps a kernel's registers, where kernels can overlap. Older toolkits can only name the threads.
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12040
#define ASSAY_REGISTERS(threads, registers) __maxnreg__(registers)
#else
#define ASSAY_REGISTERS(threads, registers) \
  __launch_bounds__(threads, 128 * 512 / (threads) / (registers))
#endif

namespace assay::cuda {

// A quarter of a multiprocessor has 512 registers a lane: for five warps of a chain and two others.
constexpr int kChainRegisters = 56;
constexpr int kRegistersBesideChain = 112;

constexpr int kWarpLanes = 32;
constexpr uint32_t kAllLanes = 0xffffffff;
constexpr uint32_t kEachByte = 0x01010101;

ASSAY_DEVICE float Component(float4 four, int i) {
  return i == 0 ? four.x : i == 1 ? four.y : i == 2 ? four.z : four.w;
}

ASSAY_DEVICE int Lane() { return threadIdx.x % kWarpLanes; }

// Hides where a value came from, so that the compiler does not keep all that follows from it in
// registers across an outer loop.
ASSAY_DEVICE int Opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Tells the compiler that a value is the same across the warp, which frees registers.
ASSAY_DEVICE int Uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

ASSAY_DEVICE int Warp() { return Uniform(threadIdx.x / kWarpLanes); }

// Called by a whole warp.
template <typename T>
ASSAY_DEVICE T FromLane(T value, int lane) {
  uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof(T));
  for (uint32_t& word : words) word = __shfl_sync(kAllLanes, word, lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Tensor cores see a warp as eight quads of four lanes.
ASSAY_DEVICE int Quad() { return Lane() / 4; }
ASSAY_DEVICE int QuadLane() { return Lane() % 4; }

// Combines lane i with lane i + kLanes / 2, then i + kLanes / 4, and so on, within each group of
// kLanes. All of its lanes get the result.
template <int kLanes, typename T, typename Op>
ASSAY_DEVICE T Reduce(T value, Op op) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = op(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <int kLanes, typename T>
ASSAY_DEVICE T ReduceSum(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kLanes == kWarpLanes && std::is_integral_v<T>) {
    return __reduce_add_sync(kAllLanes, value);
  }
#endif
  return Reduce<kLanes>(value, [](T a, T b) { return a + b; });
}

template <int kLanes, typename T>
ASSAY_DEVICE T ReduceMax(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kLanes == kWarpLanes && std::is_integral_v<T>) {
    return __reduce_max_sync(kAllLanes, value);
  }
#endif
  return Reduce<kLanes>(value, [](T a, T b) { return max(a, b); });
}

// As __syncthreads(), for some warps.
ASSAY_DEVICE void SyncFirstWarps(int warps) {
  __syncwarp();
  asm volatile("bar.sync 1, %0;" ::"r"(warps * kWarpLanes) : "memory");
}

ASSAY_DEVICE void LetNextKernelStart() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

ASSAY_DEVICE void AwaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// A launch's arguments are in no cache, and a kernel would miss their lines one after another. Here
// the warps of a block fetch them side by side.
template <int kWarps, typename Arguments>
ASSAY_DEVICE void FetchArguments(const Arguments& arguments) {
  constexpr int kWords = sizeof(Arguments) / 4, kLineWords = 16;
  uint32_t any = blockDim.y;
#pragma unroll
  for (int first = 0; first < kWords + kLineWords; first += kWarps * kLineWords) {
    const int word =
        min(first + static_cast<int>(threadIdx.x) / kWarpLanes * kLineWords, kWords - 1);
    any |= reinterpret_cast<const uint32_t*>(&arguments)[word];
  }
  // Never true, but the compiler cannot know, and so keeps the loads.
  if (any == 0) __trap();
}

ASSAY_DEVICE uint32_t SharedAddress(const void* shared) { return __cvta_generic_to_shared(shared); }

// Aligned as the swizzle of a Fragment needs.
ASSAY_DEVICE std::byte* DynamicShared() {
  extern __shared__ __align__(512) uint4 dynamic_shared[];
  return reinterpret_cast<std::byte*>(dynamic_shared);
}

// Called by each of `blocks` whole blocks. The one that gets true sees what all have written. The
// counter is zero before and after.
ASSAY_DEVICE bool EndsLast(uint32_t* counter, uint32_t blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    uint32_t before;
    asm volatile("atom.inc.acq_rel.gpu.global.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(blocks - 1)
                 : "memory");
    last = before == blocks - 1;
  }
  return __syncthreads_or(last);
}

// Loads of weights, which no kernel writes and each reads once: they bypass the L1 cache.
template <int kWords>
ASSAY_DEVICE void LoadOnce(const std::byte* from, uint32_t* to) {
  if constexpr (kWords == 4) {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(from));
  } else if constexpr (kWords == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.v2.u32 {%0,%1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "l"(from));
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.u32 %0, [%1];" : "=r"(to[0]) : "l"(from));
  }
}

// For what is read once, and would otherwise push code and activations out of the L2 cache.
ASSAY_DEVICE uint64_t EvictFirst() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

ASSAY_DEVICE uint4 LoadPassing(const uint4* from) {
#if __CUDA_ARCH__ >= 800
  uint4 words;
  asm volatile("ld.global.cg.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(from), "l"(EvictFirst())
               : "memory");
  return words;
#else
  return __ldcg(from);
#endif
}

// True in one lane. Unlike a test of the lane's number, this tells the compiler so.
ASSAY_DEVICE bool ElectOneLane() {
#if __CUDA_ARCH__ >= 900
  uint32_t elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected;
#else
  return Lane() == 0;
#endif
}

// Called by `warps` whole warps. The range is aligned to 16 bytes at both ends.
ASSAY_DEVICE void PrefetchToL2(const void* start, int bytes, int warp, int warps) {
  const auto* first = static_cast<const std::byte*>(start);
#if __CUDA_ARCH__ >= 900
  const int share = (bytes + 128 * warps - 1) / (128 * warps) * 128, at = warp * share;
  if (at < bytes && ElectOneLane()) {
    asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(first + at),
                 "r"(min(share, bytes - at)), "l"(EvictFirst()));
  }
#else
  for (int at = (warp * kWarpLanes + Lane()) * 128; at < bytes; at += warps * kWarpLanes * 128) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(first + at));
  }
#endif
}

ASSAY_DEVICE void PrefetchToL1(const void* line) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(line));
}

ASSAY_DEVICE void StartCopy(uint4* shared, const uint4* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(SharedAddress(shared)), "l"(global)
               : "memory");
#else
  *shared = __ldcg(global);
#endif
}

ASSAY_DEVICE void CommitCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int kGroupsLeftRunning>
ASSAY_DEVICE void AwaitCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeftRunning) : "memory");
#endif
}

// Adds the products of four unsigned bytes and four signed ones.
ASSAY_DEVICE int Dot4(uint32_t unsigned_bytes, uint32_t signed_bytes, int sum) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(unsigned_bytes), "r"(signed_bytes));
  return sum;
}

ASSAY_DEVICE int SignedDot4(uint32_t a, uint32_t b, int sum) {
  return __dp4a(static_cast<int>(a), static_cast<int>(b), sum);
}

// Byte i of the result is the byte of `first` and `second` that nibble i of `picks`, below 8,
// names. Unlike __byte_perm(), this spends no instruction on masking the picks.
ASSAY_DEVICE uint32_t PickBytes(uint32_t first, uint32_t second, uint32_t picks) {
  uint32_t bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(first), "r"(second), "r"(picks));
  return bytes;
}

// The low bytes and the high bytes of two pairs of 16-bit numbers.
ASSAY_DEVICE uint32_t LowBytes(uint32_t first, uint32_t second) {
  return __byte_perm(first, second, 0x6420);
}
ASSAY_DEVICE uint32_t HighBytes(uint32_t first, uint32_t second) {
  return __byte_perm(first, second, 0x7531);
}

}  // namespace assay::cuda
