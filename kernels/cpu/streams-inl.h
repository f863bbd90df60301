// Hyper-connections.
#if defined(ASSAY_CPU_STREAMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_STREAMS_INL_H
#undef ASSAY_CPU_STREAMS_INL_H
#else
#define ASSAY_CPU_STREAMS_INL_H
#endif

#include <algorithm>

#include "kernels/arithmetic/streams.h"
#include "kernels/cpu/row_kernels.h"
#include "kernels/cpu/rows-inl.h"
#include "kernels/scalar/streams.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

inline constexpr int kMaxMixes = kMaxStreams * (2 + kMaxStreams);

// A span with its runs (norm.h) side by side, so that a lane sums one. Zeros pad it.
class Runs {
 public:
  HWY_INLINE void Set(const float* HWY_RESTRICT span, int count) {
    HWY_ALIGN float padded[kSpan];
    if (count < kSpan) {
      std::fill(std::copy_n(span, count, padded), padded + kSpan, 0.0F);
      span = padded;
    }
    ASSAY_NOT_UNROLLED
    for (int run = 0; run < kCount; ++run) {
      ASSAY_UNROLLED
      for (int i = 0; i < kRun; ++i) values_[i][run] = span[run * kRun + i];
    }
  }

  HWY_INLINE float Dot(const Runs& other) const {
    Floats sums[kCount / kLanes];
    ASSAY_UNROLLED
    for (int v = 0; v < kCount / kLanes; ++v) {
      sums[v] = Splat(0.0F);
      ASSAY_UNROLLED
      for (int i = 0; i < kRun; ++i) {
        sums[v] = hn::MulAdd(LoadFloats(&values_[i][v * kLanes]),
                             LoadFloats(&other.values_[i][v * kLanes]), sums[v]);
      }
    }
    ASSAY_UNROLLED
    for (int half = kCount / kLanes / 2; half > 0; half /= 2) {
      ASSAY_UNROLLED
      for (int v = 0; v < half; ++v) sums[v] = hn::Add(sums[v], sums[half + v]);
    }
    return SumHalvesOfLanes(FloatTag(), sums[0]);
  }

 private:
  static constexpr int kCount = kSpan / kRun;

  template <typename Tag>
  static HWY_INLINE float SumHalvesOfLanes(Tag tag, hn::Vec<Tag> sums) {
    if constexpr (hn::MaxLanes(tag) == 1) {
      return hn::GetLane(sums);
    } else {
      const hn::Half<Tag> half;
      return SumHalvesOfLanes(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
    }
  }

  HWY_ALIGN float values_[kRun][kCount];
};

// UpdatedStream() of streams.h, for `count` channels from `first`.
HWY_INLINE void UpdateSpan(const MixStreamsOp& op, int64_t token, int first, int count) {
  const float* update = op.update + token * op.width + first;
  const float* gains = op.gains + token * (1 + op.count) * op.count;
  float* streams = op.streams + token * op.count * op.width + first;
  HWY_ALIGN float updated[kMaxStreams][kSpan];
  for (int j = 0; j < op.count && !op.first; ++j) {
    for (int c = 0; c < count; ++c) updated[j][c] = gains[j] * update[c];
    for (int i = 0; i < op.count; ++i) {
      AddWeighted(gains[(1 + i) * op.count + j], streams + i * op.width, count, updated[j]);
    }
  }
  for (int j = 0; j < op.count; ++j) {
    std::copy_n(op.first ? update : updated[j], count, streams + j * op.width);
  }
}

inline void UpdateStreams(const MixStreamsOp& op, Range tokens, int span, float* terms) {
  constexpr int kRowsAhead = 4;
  const int first = span * kSpan;
  const int count = std::min(kSpan, op.width - first);
  const int mixes = op.mixes();
  const size_t token_terms = StreamTerms(op);
  const int64_t length = int64_t{op.count} * op.width;
  // A span ends before the hardware would fetch ahead.
  const auto fetch = [&](const float* row) {
    Prefetcher(row + first).Advance(sizeof(float) * kSpan);
  };
  for (int64_t token = tokens.first; token < tokens.end; ++token) {
    if (token + 1 < tokens.end) {
      fetch(op.update + (token + 1) * op.width);
      for (int i = 0; i < op.count; ++i) fetch(op.streams + (token + 1) * length + i * op.width);
    }
    UpdateSpan(op, token, first, count);
  }
  for (int stream = 0; stream < op.count; ++stream) {
    const int64_t start = int64_t{stream} * op.width + first;
    float* own = terms + (stream * DivideUp(op.width, kSpan) + span) * (mixes + 1);
    Runs values[kStreamTokens];
    for (int t = 0; t < tokens.size(); ++t) {
      values[t].Set(op.streams + (tokens.first + t) * length + start, count);
      own[t * token_terms + mixes] = values[t].Dot(values[t]);
    }
    for (int row = 0; row < mixes; ++row) {
      if (const int next = stream * mixes + row + kRowsAhead; next < op.count * mixes) {
        fetch(op.weights + next % mixes * length + next / mixes * op.width);
      }
      Runs weights;
      weights.Set(op.weights + row * length + start, count);
      for (int t = 0; t < tokens.size(); ++t) own[t * token_terms + row] = weights.Dot(values[t]);
    }
  }
}

inline void MixInput(const MixStreamsOp& op, int token, const float* terms) {
  const int mixes = op.mixes();
  float sums[kMaxMixes + 1] = {};
  for (const float* end = terms + StreamTerms(op); terms < end; terms += mixes + 1) {
    for (int row = 0; row <= mixes; ++row) sums[row] += terms[row];
  }
  float gains[kMaxStreams];
  scalar::MakeGains(op, token, sums[mixes], sums, gains);
  float* out = op.out + int64_t{token} * op.width;
  std::fill_n(out, op.width, 0.0F);
  for (int i = 0; i < op.count; ++i) {
    AddWeighted(gains[i], op.streams + (int64_t{token} * op.count + i) * op.width, op.width, out);
  }
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
