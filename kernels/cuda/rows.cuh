// What happens to a row of activations before its products. A warp takes a span at a time, and a
// lane one run of eight.
#pragma once

#include "kernels/arithmetic/norm.h"
#include "kernels/arithmetic/product.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

ASSAY_DEVICE void Raise(const Fault& fault) { atomicMin(fault.first, fault.site); }

struct Run {
  float values[kRun];  // Zero past the end of the row.
};

// How many of the lane's values in a span lie within the row, or more.
ASSAY_DEVICE int LiveInRun(int length, int span) { return length - span * kSpan - Lane() * kRun; }

// Reads values that are there before the kernel starts. See mail.cuh for others.
struct PlainReader {
  static ASSAY_DEVICE float Load(const float* from) { return *from; }
  static ASSAY_DEVICE float4 LoadFour(const float* from) {
    return *reinterpret_cast<const float4*>(from);
  }
  // Called by a whole warp, whose lanes call reload() until their values have come.
  template <int kCount, typename Reload>
  ASSAY_DEVICE void Await(const float (&)[kCount], Reload /*reload*/) const {}
};

// A row whose length is a multiple of eight must be aligned to 16 bytes. `kWholeRuns` promises
// such a length.
template <bool kWholeRuns = false, typename Reader = PlainReader>
ASSAY_DEVICE Run LoadRun(const float* row, int length, int span) {
  const int live = LiveInRun(length, span);
  const float* from = row + span * kSpan + Lane() * kRun;
  Run run = {};
  if (!kWholeRuns && length % kRun != 0) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.values[i] = i < live ? Reader::Load(from + i) : 0;
  } else if (live > 0) {
    const float4 a = Reader::LoadFour(from), b = Reader::LoadFour(from + 4);
    run = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
  }
  return run;
}

// Called by a whole warp, after LoadRun().
template <bool kWholeRuns, typename Reader>
ASSAY_DEVICE void AwaitRun(Run& run, const float* row, int length, int span, Reader reader) {
  reader.Await(run.values, [&] { run = LoadRun<kWholeRuns, Reader>(row, length, span); });
}

template <bool kWholeRuns, typename Reader>
ASSAY_DEVICE Run ReadRun(const float* row, int length, int span, Reader reader) {
  Run run = LoadRun<kWholeRuns, Reader>(row, length, span);
  AwaitRun<kWholeRuns>(run, row, length, span, reader);
  return run;
}

// The row is aligned as for LoadRun().
ASSAY_DEVICE void StoreRun(const Run& run, int length, int span, float* row) {
  const int live = LiveInRun(length, span);
  const float* x = run.values;
  float* to = row + span * kSpan + Lane() * kRun;
  if (length % kRun != 0) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (i < live) to[i] = x[i];
    }
  } else if (live > 0) {
    reinterpret_cast<float4*>(to)[0] = {x[0], x[1], x[2], x[3]};
    reinterpret_cast<float4*>(to)[1] = {x[4], x[5], x[6], x[7]};
  }
}

template <typename Step>
ASSAY_DEVICE float SumSpan(const Run& run, int live, Step step) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kRun; ++i) sum = i < live ? step(sum, run.values[i]) : sum;
  return ReduceSum<kWarpLanes>(sum);
}

// For a short row that one warp holds.
template <int kSpans>
ASSAY_DEVICE RowStatistics MeasureRuns(const Norm& norm, const Run (&runs)[kSpans], int length,
                                       const Fault& fault) {
  const RowStatistics statistics = MeasureRow(norm, length, [&](auto step) {
    float total = 0;
#pragma unroll
    for (int span = 0; span < kSpans; ++span)
      total += SumSpan(runs[span], LiveInRun(length, span), step);
    return total;
  });
  if (!statistics.finite()) Raise(fault);
  return statistics;
}

// Called by a block's first `warps`. Calls visit(span, run) with the normalized values of a row of
// the input.
template <bool kWholeRuns, typename Visit, typename Reader = PlainReader>
ASSAY_DEVICE void ForEachSpan(const ProjectionInput& input, const float* row, std::byte* span_sums,
                              Visit visit, int warps = blockDim.x / kWarpLanes,
                              Reader reader = {}) {
  const int length = input.columns;
  const int spans = DivideUp(length, kSpan);
  const int warp = Warp();
  const Norm& norm = input.norm;
  const auto load = [&](const float* from, int span) {
    return LoadRun<kWholeRuns>(from, length, span);
  };
  // Each wait for memory is on the path from one kernel to the next, so loads start together.
  constexpr int kInFlight = 2;
  Run runs[kInFlight];
  const auto load_runs = [&](int first) {
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      runs[i] = LoadRun<kWholeRuns, Reader>(row, length, first + i * warps);
  };
  load_runs(warp);
  if (norm.weight == nullptr) {
#pragma unroll 1
    for (int first = warp; first < spans; load_runs(first += kInFlight * warps)) {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int span = first + i * warps;
        if (span >= spans) break;
        AwaitRun<kWholeRuns>(runs[i], row, length, span, reader);
        visit(span, runs[i]);
      }
    }
    return;
  }

  // A row under a norm seldom has more spans than the block has warps.
  Run weight = load(norm.weight, warp);
  AwaitRun<kWholeRuns>(runs[0], row, length, warp, reader);
  const auto run_of = [&](int span) {
    return span == warp ? runs[0] : ReadRun<kWholeRuns>(row, length, span, reader);
  };
  auto* sums = reinterpret_cast<float*>(span_sums);
  const RowStatistics statistics = MeasureRow(norm, length, [&](auto step) {
#pragma unroll 1
    for (int span = warp; span < spans; span += warps) {
      const float sum = SumSpan(run_of(span), LiveInRun(length, span), step);
      if (Lane() == 0) sums[span] = sum;
    }
    SyncFirstWarps(warps);
    float total = 0;
#pragma unroll 8
    for (int span = 0; span < spans; ++span) total += sums[span];
    sums += spans;  // A second sum has its own room, which saves a barrier.
    return total;
  });
  if (!statistics.finite()) Raise(input.fault);
#pragma unroll 1
  for (int span = warp; span < spans; weight = load(norm.weight, span += warps)) {
    Run run = run_of(span);
    const Run bias = norm.bias != nullptr ? load(norm.bias, span) : Run{};
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      run.values[i] = statistics.Normalize(run.values[i], weight.values[i], bias.values[i]);
    }
    visit(span, run);
  }
}

// For an input that HasUsualNorm(), this takes half the time of ForEachSpan(). Each of the warps
// gets its own span. Zeros past the row's end add nothing to its squares.
template <int kWarps, typename Reader>
ASSAY_DEVICE Run NormalizedSpan(const ProjectionInput& input, const float* row,
                                std::byte* span_sums, int warp, Reader reader) {
  const int length = input.columns;
  const Run weight = LoadRun<true>(input.norm.weight, length, warp);
  Run run = ReadRun<true>(row, length, warp, reader);
  const RowStatistics statistics =
      MeasureRow({.epsilon = input.norm.epsilon}, length, [&](auto step) {
        const float sum = SumSpan(run, kRun, step);
        if (ElectOneLane()) reinterpret_cast<float*>(span_sums)[warp] = sum;
        SyncFirstWarps(kWarps);
        float total = 0;
#pragma unroll
        for (int i = 0; i < kWarps; ++i)
          total += Component(reinterpret_cast<const float4*>(span_sums)[i / 4], i % 4);
        return total;
      });
#pragma unroll
  for (int i = 0; i < kRun; ++i)
    run.values[i] = statistics.Normalize(run.values[i], weight.values[i], 0);
  if (!statistics.finite()) Raise(input.fault);
  return run;
}

// Called by a whole warp. Finishes a normalized run, given the row that it replaces.
template <bool kWholeRuns, typename Reader>
ASSAY_DEVICE Run CombinedRun(const NormalizeOp& op, const Run& run, const float* old_row, int span,
                             Reader reader) {
  Run result = op.combine == Combine::kReplace
                   ? Run{}
                   : ReadRun<kWholeRuns>(old_row, op.input.columns, span, reader);
#pragma unroll
  for (int i = 0; i < kRun; ++i)
    result.values[i] = Combined(op.combine, result.values[i], run.values[i]) * op.scale;
  return result;
}

// For a group of values that kLanes neighbouring lanes hold.
template <int kLanes, int kCount>
ASSAY_DEVICE Rounder RounderFor(const float (&values)[kCount], const Fault& fault) {
  uint32_t peak = 0;
#pragma unroll
  for (const float value : values) peak = max(peak, MagnitudeBits(value));
  const Rounder rounder(ReduceMax<kLanes>(peak));
  if (!rounder.in_range()) Raise(fault);
  return rounder;
}

struct RoundedRun {
  uint2 bytes;
  int sum;  // Of this run's bytes.
  float step;
};

template <int kGroupSize>
ASSAY_DEVICE RoundedRun RoundRun(const Run& run, const Fault& fault) {
  const Rounder rounder = RounderFor<kGroupSize / kRun>(run.values, fault);
  uint32_t words[2] = {};
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    words[i / 4] |= uint32_t{static_cast<uint8_t>(rounder.ToByte(run.values[i]))} << i % 4 * 8;
  }
  return {{words[0], words[1]},
          Dot4(kEachByte, words[0], Dot4(kEachByte, words[1], 0)),
          rounder.step()};
}

}  // namespace assay::cuda
