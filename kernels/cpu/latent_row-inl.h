// Makes the rows that DeepSeek V4 caches, and its queries.
#if defined(ASSAY_CPU_LATENT_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_LATENT_ROW_INL_H
#undef ASSAY_CPU_LATENT_ROW_INL_H
#else
#define ASSAY_CPU_LATENT_ROW_INL_H
#endif

#include <algorithm>
#include <utility>

#include "kernels/arithmetic/latent.h"
#include "kernels/cpu/limbs-inl.h"
#include "kernels/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

HWY_INLINE void Turn(const Rope& rope, int position, bool back, float* HWY_RESTRICT row, int size) {
  const int first = size - rope.dimensions;
  const Rotation* HWY_RESTRICT rotations = RotationOf(rope, position, size, first);
  float* turned = row + first;
  for (int i = 0, pairs = rope.dimensions / 2; i < pairs; ++i) {
    TurnPair({rotations[i].cos, rotations[i].sin}, back, turned[2 * i], turned[2 * i + 1]);
  }
}

// One round of the Hadamard transform. It pairs neighbours, and moves the bit that told them apart
// to the top of the index, so every round is the same and the last restores the order.
HWY_INLINE void PairNeighbours(const float* HWY_RESTRICT from, int pairs, float* HWY_RESTRICT sums,
                               float* HWY_RESTRICT differences) {
  for (int i = 0; i < pairs; ++i) {
    sums[i] = from[2 * i] + from[2 * i + 1];
    differences[i] = from[2 * i] - from[2 * i + 1];
  }
}

template <Simulation kSimulation>
HWY_INLINE void RoundTrip(float* row, int size) {
  constexpr Minifloat kFormat = FormatOf(kSimulation);
  for (; size > 0; row += kFormat.group, size -= kFormat.group) {
    const int count = std::min(kFormat.group, size);
    const float peak = FromBits(PeakBits(row, count));
    for (int i = 0; i < count; ++i) row[i] = kFormat.RoundTrip(row[i], peak);
  }
}

// Zeros pad it, as they do the cache.
class LatentRow {
 public:
  HWY_INLINE explicit LatentRow(int size) : size_(size), padded_(PaddedRowSize(size)) {
    std::fill(values_ + size_, values_ + padded_, 0.0F);
  }

  HWY_INLINE float* values() { return values_; }

  // Turns it and simulates.
  HWY_NOINLINE Rounder Finish(const Rope& rope, int position, Simulation simulation,
                              const Fault& fault) {
    Turn(rope, position, false, values_, size_);
    if (simulation == Simulation::kFp8) {
      RoundTrip<Simulation::kFp8>(values_, size_ - rope.dimensions);
    } else if (simulation == Simulation::kHadamardFp4) {
      Hadamard();
      RoundTrip<Simulation::kHadamardFp4>(values_, size_);
    }
    return RounderFor(values_, padded_, fault);
  }

  HWY_INLINE void ToQuery(Rounder rounder, Factors& out) const {
    SetQuery(rounder, values_, padded_, out);
  }

  HWY_INLINE void ToCache(Rounder rounder, CachedRow out) const {
    HWY_ALIGN int8_t high[kMaxHeadSize];
    HWY_ALIGN int8_t low[kMaxHeadSize];
    for (int i = 0; i < padded_; ++i) {
      const Limbs limbs = rounder.ToLimbs(values_[i]);
      high[i] = limbs.high;
      low[i] = limbs.low;
    }
    for (int word = 0, words = padded_ / 4; word < words; ++word) {
      memcpy(out.limbs[word].high, &high[4 * word], sizeof(int32_t));
      memcpy(out.limbs[word].low, &low[4 * word], sizeof(int32_t));
    }
    *out.step = rounder.step();
  }

 private:
  HWY_INLINE void Hadamard() {
    HWY_ALIGN float other[kMaxHeadSize];
    float* from = values_;
    float* to = other;
    for (int done = 1; done < size_; done *= 2) {
      PairNeighbours(from, size_ / 2, to, to + size_ / 2);
      std::swap(from, to);
    }
    const float factor = HadamardFactor(size_);
    for (int i = 0; i < size_; ++i) values_[i] = from[i] * factor;
  }

  HWY_ALIGN float values_[kMaxHeadSize];
  int size_;
  int padded_;
};

HWY_INLINE void PoolCandidates(const Candidates& candidates, int size, float* HWY_RESTRICT out) {
  HWY_ALIGN float tops[kMaxHeadSize];
  HWY_ALIGN Pool pools[kMaxHeadSize];
  std::fill_n(tops, size, -kInfinity);
  for (int p = candidates.first(); p < candidates.end(); ++p) {
    const float* gates = candidates.Gates(p);
    const float* bias = candidates.GateBias(p);
    for (int i = 0; i < size; ++i) tops[i] = Larger(gates[i] + bias[i], tops[i]);
  }
  for (int p = candidates.first(); p < candidates.end(); ++p) {
    const float* gates = candidates.Gates(p);
    const float* bias = candidates.GateBias(p);
    const float* values = candidates.Values(p);
    for (int i = 0; i < size; ++i) pools[i].Add(gates[i] + bias[i], tops[i], values[i]);
  }
  for (int i = 0; i < size; ++i) out[i] = pools[i].result();
}

inline void WriteRow(const AppendRowsOp& op, const RowWriter& writer, int index) {
  const int size = writer.rows.size;
  const Candidates candidates(writer, *op.position, index);
  HWY_ALIGN float pooled[kMaxHeadSize];
  if (writer.ratio > 1) PoolCandidates(candidates, size, pooled);
  const float* values = writer.ratio > 1 ? pooled : candidates.Values(index);
  LatentRow row(size);
  Normalize(writer.norm, Measure(writer.norm, values, size, op.fault), values, 0, size,
            row.values());
  row.ToCache(row.Finish(op.rope, index * writer.ratio, writer.simulation, op.fault),
              RowOf(writer.rows, index));
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
