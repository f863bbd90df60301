// Matrix products for a few tokens, bound by the speed of reading weights. A block's team of warps
// normalizes and rounds the input, multiplies it by a task's strips and finishes their outputs.
//
// Any warp may compute any span's term. Only adding the terms has an order, so they wait in shared
// memory and one thread per row adds them.
#pragma once

#include "kernels/cuda/mail.cuh"
#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/span_terms.cuh"
#include "kernels/cuda/task.cuh"

namespace assay::cuda {

static_assert(sizeof(FloatSpan) == kFloatSpanBytes && sizeof(RoundedSpan) == kRoundedSpanBytes);

template <typename Span, bool kOneToken>
class MatVec {
 public:
  ASSAY_DEVICE MatVec(const ChainArguments& chain, const Stage& stage, const Task& task, int warp)
      : chain_(chain),
        stage_(stage),
        task_(task),
        job_(*task.job),
        warp_(warp),
        inputs_(reinterpret_cast<Span*>(DynamicShared() + job_.inputs_at)),
        terms_(reinterpret_cast<float*>(DynamicShared() + job_.terms_at)) {}

  ASSAY_DEVICE void TakeInput(const float* row, bool mailed) {
    if (Combines()) LoadOld();
    const ProjectionInput& input = stage_.op.input;
#pragma unroll 1
    for (int token = 0; token < tokens(); ++token, row += input.stride) {
      const auto store = [&](int span, const Run& run) {
        inputs_[token * stage_.spans + span].Store(run, job_.family, input.fault);
      };
      if (token + 1 < tokens() && threadIdx.x * 32 < input.columns)
        PrefetchToL1(row + input.stride + threadIdx.x * 32);
      const auto reader = Reader(mailed);
      if (stage_.has_usual_norm) {
        const Run run = NormalizedSpan<kTeamWarps>(input, row, DynamicShared(), warp_, reader);
        if (warp_ < stage_.spans) store(warp_, run);
      } else {
        ForEachSpan<!Span::kFloat>(input, row, DynamicShared(), store, kTeamWarps, reader);
      }
      SyncFirstWarps(kTeamWarps);
    }
  }

  // Warps take the units in turn.
  template <typename Ring>
  ASSAY_DEVICE void ComputeTerms(int member, int first_span, Ring& ring) const {
    if (warp_ >= task_.units) return;
    ProductBlocks::Visit(job_.product.first.matrix.type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (Quarter<Block>::kFloat == Span::kFloat)
        ComputeTermsOf<Block>(member, first_span, ring);
    });
  }

  ASSAY_DEVICE void FinishRows() {
    if (!HasRows()) return SyncFirstWarps(kTeamWarps);
    const int spans = stage_.spans, token = OwnToken(), row = OwnOutputRow();
    const OutputRow finish(job_.product, task_.first_strip * kStripRows + row);
    const float* first_terms =
        terms_ + (token * task_.units + row / kStripRows * spans) * kStripRows + row % kStripRows;
    const float* second_terms = first_terms + (task_.units - task_.first_units) * kStripRows;
    const Span* inputs = inputs_ + token * spans;
    const int64_t place = OwnPlace();
    output().reader().Await(old_.at, [&] { LoadOld(); });
    SyncFirstWarps(kTeamWarps);
    float first[1] = {}, second[1] = {};
#pragma unroll 8
    for (int span = 0; span < spans; ++span) {
      first[0] = AddTerm(first[0], first_terms[span * kStripRows], inputs[span].TermStep());
      second[0] = AddTerm(second[0], second_terms[span * kStripRows], inputs[span].TermStep());
    }
    finish.Finish(old_, first, second);
    if (threadIdx.x < task_.rows * tokens()) output().Store(place, first[0]);
  }

 private:
  ASSAY_DEVICE int tokens() const { return kOneToken ? 1 : stage_.tokens; }
  static ASSAY_DEVICE auto Reader([[maybe_unused]] bool mailed) {
    if constexpr (kOneToken) {
      return MailReader{mailed};
    } else {
      return PlainReader{};
    }
  }
  ASSAY_DEVICE Output output() const { return {chain_, job_.outlet, job_.product.first.out}; }

  // A thread finishes a row of a token. Those past the last repeat it.
  ASSAY_DEVICE bool HasRows() const { return warp_ * kWarpLanes < task_.rows * tokens(); }
  ASSAY_DEVICE int OwnIndex() const {
    return min(static_cast<int>(threadIdx.x), task_.rows * tokens() - 1);
  }
  ASSAY_DEVICE int OwnToken() const { return kOneToken ? 0 : OwnIndex() / task_.rows; }
  ASSAY_DEVICE int OwnOutputRow() const { return OwnIndex() - OwnToken() * task_.rows; }
  ASSAY_DEVICE int64_t OwnPlace() const {
    return int64_t{task_.route + OwnToken()} * job_.product.first.out_stride +
           task_.first_strip * kStripRows + OwnOutputRow();
  }

  ASSAY_DEVICE bool Combines() const {
    return HasRows() && job_.product.first.combine != Combine::kReplace;
  }
  ASSAY_DEVICE void LoadOld() { old_.at[0] = MailReader::Load(output().old() + OwnPlace()); }

  template <typename Block, typename Ring>
  ASSAY_DEVICE void ComputeTermsOf(int member, int span, Ring& ring) const {
    constexpr int kUnitBytes = Quarter<Block>::kUnitBytes;
    const Product& product = job_.product;
    const int first_units = task_.first_units, spans = stage_.spans, step = stage_.span_step;
    Codebooks<Block> books(warp_ < first_units ? product.first.matrix : product.second.matrix,
                           member);
    const bool copied = !Span::kFloat || job_.ring_units > 0;
    const int lane = Opaque(4 * OwnRow() + OwnQuarter());
    auto input = inputs_[span].template OwnPart<Block>();
    float* terms = terms_ + warp_ * kStripRows + OwnRow();
#pragma unroll 1
    for (int unit = warp_; unit < task_.units;
         unit += kTeamWarps, terms += kTeamWarps * kStripRows) {
      if (unit >= first_units && unit - kTeamWarps < first_units)
        books = {product.second.matrix, member};
      const std::byte* bytes = copied ? ring.template Await<kUnitBytes>(job_, unit)
                                      : task_.UnitsOf(stage_, member).At(unit, kUnitBytes);
      Quarter<Block> weights;
      // Floats would not fit the registers beside the loop over tokens.
      if (!Span::kFloat) weights.LoadCopy(bytes, lane);
#pragma unroll 1
      for (int token = 0; token < tokens(); ++token) {
        if (Span::kFloat) weights.LoadCopy(bytes, lane);
        if (!kOneToken) input = inputs_[token * spans + span].template OwnPart<Block>();
        const float term = input.Term(weights, books);
        if (OwnQuarter() == 3) terms[token * task_.units * kStripRows] = term;
      }
      if (copied) ring.template Release<kUnitBytes>(unit);
      if (step == 0) continue;
      span += span + step < spans ? step : step - spans;
      if (kOneToken) input = inputs_[span].template OwnPart<Block>();
    }
  }

  const ChainArguments& chain_;
  const Stage& stage_;
  const Task& task_;
  const Job& job_;
  int warp_;
  Span* inputs_;
  float* terms_;
  OutputRow::Values<1> old_ = {};
};

}  // namespace assay::cuda
