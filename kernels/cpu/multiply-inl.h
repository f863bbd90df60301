// Walks over panels, slices and tokens. Each family of weights has a class for one slice, with:
//
//   Stream()        adds the products of a few tokens straight from the packed bytes;
//   Unpack()        spreads the slice out, once for all tokens;
//   MultiplyTile()  does as Stream(), with the unpacked slice.
#if defined(ASSAY_CPU_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_MULTIPLY_INL_H
#undef ASSAY_CPU_MULTIPLY_INL_H
#else
#define ASSAY_CPU_MULTIPLY_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "kernels/blocks/block_types.h"
#include "kernels/cpu/float_slice-inl.h"
#include "kernels/cpu/small_block_slice-inl.h"
#include "kernels/cpu/super_block_slice-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

// About what memory delivers in the time that it takes to answer.
inline constexpr int kStreamDistance = 8192;

template <typename Block>
using SliceOf =
    std::conditional_t<Block::kForm.family == Family::kFloat, FloatSlice<Block>,
                       std::conditional_t<Block::kForm.family == Family::kSmallBlock,
                                          SmallBlockSlice<Block>, SuperBlockSlice<Block>>>;

template <Activation kActivation>
HWY_INLINE void ActivatePanel(const float* HWY_RESTRICT bias, float limit,
                              float* HWY_RESTRICT sums) {
  ASSAY_NOT_UNROLLED
  for (int i = 0; i < kPanelRows; ++i) sums[i] = Activate(kActivation, sums[i], bias[i], limit);
}

template <Combine kCombine>
HWY_INLINE void CombineRows(const float* HWY_RESTRICT values, int count, float* HWY_RESTRICT out) {
  if (count == kPanelRows) {
    ASSAY_NOT_UNROLLED
    for (int i = 0; i < kPanelRows; ++i) out[i] = Combined(kCombine, out[i], values[i]);
  } else {
    for (int i = 0; i < count; ++i) out[i] = Combined(kCombine, out[i], values[i]);
  }
}

// Takes a panel's finished sums to the output.
class PanelOutput {
 public:
  HWY_INLINE PanelOutput(const Projection& projection, int panel)
      : projection_(projection),
        first_row_(panel * kPanelRows),
        rows_(std::min(kPanelRows, projection.matrix.rows - first_row_)) {
    if (projection.bias != nullptr) std::copy_n(projection.bias + first_row_, rows_, bias_);
  }

  HWY_INLINE void Prefetch(Range tokens) const {
    for (int token = tokens.first; token < tokens.end; ++token)
      Prefetcher(Row(token)).Advance(kWordBytes);
  }

  HWY_NOINLINE void Write(Range tokens, TileSums tile) const {
    for (int t = 0; t < tokens.size(); ++t)
      WriteToken(tokens.first + t, tile.sums + TileSums::Index(t, 0));
  }

 private:
  HWY_INLINE void WriteToken(int token, float* sums) const {
    using enum Activation;
    const Activation activation = projection_.activation;
    const float limit = projection_.limit;
    if (activation == kNone) ActivatePanel<kNone>(bias_, limit, sums);
    if (activation == kSilu) ActivatePanel<kSilu>(bias_, limit, sums);
    if (activation == kGelu) ActivatePanel<kGelu>(bias_, limit, sums);
    if (activation == kClamp) ActivatePanel<kClamp>(bias_, limit, sums);
    if (activation == kClampedSilu) ActivatePanel<kClampedSilu>(bias_, limit, sums);
    if (activation == kSoftcap) ActivatePanel<kSoftcap>(bias_, limit, sums);
    const Combine combine = projection_.combine;
    if (combine == Combine::kReplace) CombineRows<Combine::kReplace>(sums, rows_, Row(token));
    if (combine == Combine::kAdd) CombineRows<Combine::kAdd>(sums, rows_, Row(token));
    if (combine == Combine::kMultiply) CombineRows<Combine::kMultiply>(sums, rows_, Row(token));
  }

  HWY_INLINE float* Row(int64_t token) const {
    return projection_.out + token * projection_.out_stride + first_row_;
  }

  HWY_ALIGN float bias_[kPanelRows] = {};
  const Projection& projection_;
  int first_row_;
  int rows_;
};

template <typename Block>
class PanelMultiplier {
 public:
  HWY_INLINE PanelMultiplier(const Projection& projection, const PreparedInput& input)
      : projection_(projection),
        inputs_(Slice::Inputs(input)),
        stride_(input.stride),
        panel_bytes_(PackedRowBytes(projection.matrix) * kPanelRows),
        slices_(DivideUp(projection.matrix.columns, kColumns)) {}

  template <int kTokens>
  HWY_NOINLINE void FewTokens(Range panels, Range tokens) const {
    Prefetcher ahead(View(panels.first, 0).bytes);
    ahead.Advance(kStreamDistance);
    for (int panel = panels.first; panel < panels.end; ++panel) {
      const PanelOutput output(projection_, panel);
      output.Prefetch(tokens);
      HWY_ALIGN float sums[kTokens * kPanelRows];
      HWY_ALIGN float terms[kTokens * kPanelRows];
      const TileSums tile = {sums, terms};
      Clear<kTokens>(tile);
      for (int slice = 0; slice < slices_; ++slice) {
        Slice::template Stream<kTokens>(View(panel, slice),
                                        &inputs_[slice * stride_ + tokens.first], tile, ahead);
      }
      output.Write(tokens, tile);
    }
  }

  HWY_NOINLINE void ManyTokens(int panel, Range tokens, PanelSums& scratch) const {
    const int tiles = DivideUp(tokens.size(), kTileTokens);
    const int bytes_ahead = RoundUp(DivideUp(Slice::kBytes, tiles), kCacheLine);
    const PanelOutput output(projection_, panel);
    Slice unpacked;
    for (int slice = 0; slice < slices_; ++slice) {
      const SliceView view = View(panel, slice);
      unpacked.Unpack(view);
      Prefetcher ahead(view.last ? View(panel + 1, 0).bytes : View(panel, slice + 1).bytes);
      for (int first = tokens.first; first < tokens.end; first += kTileTokens) {
        const int offset = TileSums::Index(first - tokens.first, 0);
        const TileSums tile = {scratch.sums + offset, scratch.terms + offset};
        if (slice == 0) Clear<kTileTokens>(tile);
        const Range own = {first, std::min(first + kTileTokens, tokens.end)};
        if (view.last) output.Prefetch(own);
        ahead.Advance(bytes_ahead);
        MultiplyTile(unpacked, &inputs_[slice * stride_ + first], tile);
        if (view.last) output.Write(own, tile);
      }
    }
  }

 private:
  using Slice = SliceOf<Block>;
  static constexpr int kColumns = SliceColumns(Block::kForm.family);

  template <int kTokens>
  static HWY_INLINE void Clear(TileSums tile) {
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kPanelRows; i += kLanes) {
      StoreFloats(Splat(0.0F), tile.sums + i);
      if (Block::kForm.family == Family::kFloat) StoreFloats(Splat(0.0F), tile.terms + i);
    }
  }

  // Out of line, or the compiler hoists the slice's loads out of the loop over tokens.
  static HWY_NOINLINE void MultiplyTile(const Slice& slice, const typename Slice::Input* inputs,
                                        TileSums tile) {
    slice.template MultiplyTile<kTileTokens>(inputs, tile);
  }

  HWY_INLINE SliceView View(int panel, int slice) const {
    const Matrix& matrix = projection_.matrix;
    return {.bytes = matrix.packed + panel * panel_bytes_ + int64_t{slice} * Slice::kBytes,
            .first_column = slice * kColumns,
            .columns = std::min(kColumns, matrix.columns - slice * kColumns),
            .last = slice + 1 == slices_};
  }

  const Projection& projection_;
  const typename Slice::Input* inputs_;
  int64_t stride_;
  size_t panel_bytes_;
  int slices_;
};

inline void Multiply(const Projection& projection, const PreparedInput& input, Range panels,
                     Range tokens, PanelSums& scratch) {
  if (panels.size() <= 0) return;
  WeightBlocks::Visit(projection.matrix.type, [&](auto tag) HWY_ATTR {
    const PanelMultiplier<typename decltype(tag)::Block> multiplier(projection, input);
    if (tokens.size() == 1) return multiplier.template FewTokens<1>(panels, tokens);
    if (tokens.size() <= kTileTokens)
      return multiplier.template FewTokens<kTileTokens>(panels, tokens);
    for (int panel = panels.first; panel < panels.end; ++panel) {
      multiplier.ManyTokens(panel, tokens, scratch);
    }
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
