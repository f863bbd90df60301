// Carries out an EncodeJob on one CPU thread.
#if defined(ASSAY_JOB_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_JOB_INL_H
#undef ASSAY_JOB_INL_H
#else
#define ASSAY_JOB_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/job.h"
#include "kernels/encode/tile-inl.h"

ASSAY_LANES_BEGIN

// Out of line, so that each type is compiled once and has a stack frame of its own.
template <typename Block>
__attribute__((noinline)) bool EncodeWholeTile(const TileInput& tile, const Search& search,
                                               Block* out) {
  return EncodeTile(tile, search, out);
}

template <typename Block>
bool EncodeBlocks(const EncodeJob& job) {
  constexpr int kBlockSize = Block::kForm.block_size;
  static_assert(kLanes * kBlockSize <= kLongestTile);
  const int64_t blocks = job.count / kBlockSize;
  auto* out = reinterpret_cast<Block*>(job.out);
  int64_t done = 0;
  for (; done + kLanes <= blocks; done += kLanes) {
    if (!EncodeWholeTile(TileAt(job, done * kBlockSize), job.search, out + done)) return false;
  }
  if (kLanes == 1 || done == blocks) return true;

  TileInput last = TileAt(job, done * kBlockSize);
  float padded[kLanes * kBlockSize] = {};
  std::memcpy(padded, last.weights, RowBytes(job.source, (blocks - done) * kBlockSize));
  last.weights = padded;
  Block rest[kLanes];
  if (!EncodeWholeTile(last, job.search, rest)) return false;
  std::copy_n(rest, blocks - done, out + done);
  return true;
}

// Without branches, so that the compiler vectorizes it.
template <typename Source, typename Target>
bool ConvertFloats(const EncodeJob& job) {
  const auto* __restrict in = reinterpret_cast<const Source*>(job.weights);
  auto* __restrict out = reinterpret_cast<Target*>(job.out);
  const int64_t count = job.count;
  uint32_t peak = 0;
  for (int64_t i = 0; i < count; ++i) {
    const float weight = in[i].Value();
    peak = std::max(peak, assay::ToBits(weight) & 0x7fffffff);
    out[i].Pack(weight);
  }
  return Holds<Target>(assay::FromBits(peak));
}

struct JobRunner {
  template <typename Block>
  void operator()(BlockTag<Block> /*tag*/) {
    if constexpr (Block::kForm.family != Family::kFloat) {
      ok = EncodeBlocks<Block>(job);
    } else if (job.source == TensorType::kBF16) {
      ok = ConvertFloats<BlockBF16, Block>(job);
    } else if (job.source == TensorType::kF16) {
      ok = ConvertFloats<BlockF16, Block>(job);
    } else {
      ok = ConvertFloats<BlockF32, Block>(job);
    }
  }

  const EncodeJob& job;
  bool ok = false;
};

inline bool RunJob(const EncodeJob& job) {
  JobRunner runner = {job};
  EncodedBlocks::Visit(job.target, runner);
  return runner.ok;
}

ASSAY_LANES_END

#endif
