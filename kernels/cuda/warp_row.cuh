// A cached row or a query on its way to being rounded. A warp holds it, a run to a lane and span.
#pragma once

#include "kernels/arithmetic/latent.h"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

template <int kSpans>
class WarpRow {
 public:
  WarpRow() = default;
  ASSAY_DEVICE WarpRow(const float* values, int size) : size_(size) {
#pragma unroll
    for (int span = 0; span < kSpans; ++span) runs_[span] = LoadRun(values, size, span);
  }

  // Without a weight, it is a plain RMS norm.
  ASSAY_DEVICE void Normalize(const Norm& norm, const Fault& fault) {
    const RowStatistics statistics = MeasureRuns(norm, runs_, size_, fault);
#pragma unroll
    for (int span = 0; span < kSpans; ++span) {
      const Run weight = norm.weight != nullptr ? LoadRun(norm.weight, size_, span) : Run{};
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        float& x = runs_[span].values[i];
        x = norm.weight != nullptr ? statistics.Normalize(x, weight.values[i], 0)
                                   : x * statistics.inverse_deviation;
      }
    }
  }

  ASSAY_DEVICE void Turn(const Rope& rope, int position) {
#pragma unroll
    for (int i = 0; i < kSpans * kRun; i += 2) {
      const Rotation* rotation = RotationOf(rope, position, size_, Channel(i));
      if (rotation != nullptr) TurnPair(*rotation, false, At(i), At(i + 1));
    }
  }

  // `turned` channels at the end are those that RoPE has turned.
  ASSAY_DEVICE void Simulate(Simulation simulation, int turned) {
    if (simulation == Simulation::kFp8) RoundTrip<Simulation::kFp8>(size_ - turned);
    if (simulation != Simulation::kHadamardFp4) return;
    Hadamard();
    RoundTrip<Simulation::kHadamardFp4>(size_);
  }

  // Writes `padded_size` channels, and returns their step.
  ASSAY_DEVICE float Round(const Fault& fault, int padded_size, LimbWords* out) {
    float values[kSpans * kRun];
#pragma unroll
    for (int i = 0; i < kSpans * kRun; ++i) values[i] = At(i);
    const Rounder rounder = RounderFor<kWarpLanes>(values, fault);
#pragma unroll
    for (int i = 0; i < kSpans * kRun; i += kRun) {
      uint32_t words[4] = {};
#pragma unroll
      for (int c = 0; c < kRun; ++c) {
        const Limbs limbs = rounder.ToLimbs(values[i + c]);
        words[c / 4 * 2] |= uint32_t{static_cast<uint8_t>(limbs.high)} << c % 4 * 8;
        words[c / 4 * 2 + 1] |= uint32_t{static_cast<uint8_t>(limbs.low)} << c % 4 * 8;
      }
      if (Channel(i) < padded_size)
        reinterpret_cast<uint4*>(out)[Channel(i) / kRun] = FourWords(words);
    }
    return rounder.step();
  }

 private:
  static ASSAY_DEVICE int Channel(int i) { return i / kRun * kSpan + Lane() * kRun + i % kRun; }
  ASSAY_DEVICE float& At(int i) { return runs_[i / kRun].values[i % kRun]; }

  // The size is at most one span.
  ASSAY_DEVICE void Hadamard() {
#pragma unroll
    for (int distance = 1; distance < kRun; distance *= 2) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i & distance || distance >= size_) continue;
        const float other = At(i + distance);
        At(i + distance) = At(i) - other;
        At(i) += other;
      }
    }
    for (int lanes = 1; lanes * kRun < size_; lanes *= 2) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const float other = __shfl_xor_sync(kAllLanes, At(i), lanes);
        At(i) = Lane() & lanes ? other - At(i) : At(i) + other;
      }
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) At(i) *= HadamardFactor(size_);
  }

  template <Simulation kSimulation>
  ASSAY_DEVICE void RoundTrip(int channels) {
    constexpr Minifloat kFormat = FormatOf(kSimulation);
#pragma unroll
    for (int first = 0; first < kSpans * kRun; first += kRun) {
      uint32_t peak = 0;
#pragma unroll
      for (int i = first; i < first + kRun; ++i)
        peak = max(peak, Channel(i) < channels ? MagnitudeBits(At(i)) : 0);
      peak = ReduceMax<kFormat.group / kRun>(peak);
#pragma unroll
      for (int i = first; i < first + kRun; ++i) {
        if (Channel(i) < channels) At(i) = kFormat.RoundTrip(At(i), FromBits(peak));
      }
    }
  }

  Run runs_[kSpans];
  int size_;
};

// Rounded queries in shared memory lie this many bytes apart, which avoids bank conflicts.
ASSAY_PORTABLE constexpr int QueryStride(int padded_size) { return 2 * padded_size + 64; }

// Adds the limb products of 32 channels. Each operand is a run of a rounded row.
ASSAY_DEVICE void MultiplyRuns(int (&high)[4], int (&cross)[4], uint4 upper, uint4 lower,
                               uint4 column) {
  const auto highs = [](uint4 run) { return uint2{run.x, run.z}; };
  const auto lows = [](uint4 run) { return uint2{run.y, run.w}; };
  Mma<Bytes::kSigned>(high, highs(upper), highs(lower), highs(column));
  Mma<Bytes::kSigned>(cross, lows(upper), lows(lower), highs(column));
  Mma<Bytes::kSigned>(cross, highs(upper), highs(lower), lows(column));
}

}  // namespace assay::cuda
