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
#include <span>
#include <type_traits>

#include "kernels/blocks/block_types.h"
#include "kernels/cpu/float_slice-inl.h"
#include "kernels/cpu/input-inl.h"
#include "kernels/cpu/mix_slice-inl.h"
#include "kernels/cpu/small_block_slice-inl.h"
#include "kernels/cpu/super_block_slice-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

// About what memory delivers in the time that it takes to answer.
inline constexpr int kStreamDistance = 8192;

template <typename Block>
using SliceOf =
    std::conditional_t<Block::kForm.family == Family::kFloat, FloatSlice<Block>,
                       std::conditional_t<Block::kForm.family == Family::kSmallBlock,
                                          std::conditional_t<Block::kForm.mixed, MixSlice<Block>,
                                                             SmallBlockSlice<Block>>,
                                          SuperBlockSlice<Block>>>;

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

  HWY_INLINE void Prefetch(std::span<const Token> tokens) const {
    for (const Token token : tokens) Prefetcher(Row(token)).Advance(kWordBytes);
  }

  HWY_NOINLINE void Write(std::span<const Token> tokens, TileSums tile) const {
    for (int t = 0; t < std::ssize(tokens); ++t) {
      WriteToken(tokens[t], tile.sums + TileSums::Index(t, 0));
    }
  }

 private:
  HWY_INLINE void WriteToken(Token token, float* sums) const {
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

  HWY_INLINE float* Row(Token token) const {
    return projection_.out + int64_t{token.output} * projection_.out_stride + first_row_;
  }

  HWY_ALIGN float bias_[kPanelRows] = {};
  const Projection& projection_;
  int first_row_;
  int rows_;
};

template <typename Block>
class PanelMultiplier {
 public:
  HWY_INLINE PanelMultiplier(const Projection& projection, const PreparedInput& input, int member)
      : projection_(projection),
        inputs_(Slice::Inputs(input)),
        stride_(input.stride),
        panel_bytes_(PackedRowBytes(projection.matrix) * kPanelRows),
        panels_(projection.matrix.packed +
                panel_bytes_ * DivideUp(projection.matrix.rows, kPanelRows) * member),
        levels_(Block::kForm.mixed ? &projection.matrix.levels[member] : nullptr),
        slices_(DivideUp(projection.matrix.columns, kColumns)) {}

  template <int kTokens>
  HWY_NOINLINE void FewTokens(Range panels, std::span<const Token> tokens) const {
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
        Slice::Stream(View(panel, slice), InputsOf<kTokens>(tokens, slice), tile, ahead);
      }
      output.Write(tokens, tile);
    }
  }

  HWY_NOINLINE void ManyTokens(int panel, std::span<const Token> tokens, PanelSums& scratch) const {
    const int count = static_cast<int>(tokens.size());
    const int bytes_ahead =
        RoundUp(DivideUp(Slice::kBytes, DivideUp(count, kTileTokens)), kCacheLine);
    const PanelOutput output(projection_, panel);
    Slice unpacked;
    for (int slice = 0; slice < slices_; ++slice) {
      const SliceView view = View(panel, slice);
      unpacked.Unpack(view);
      Prefetcher ahead(view.last ? View(panel + 1, 0).bytes : View(panel, slice + 1).bytes);
      for (int first = 0; first < count; first += kTileTokens) {
        const int offset = TileSums::Index(first, 0);
        const TileSums tile = {scratch.sums + offset, scratch.terms + offset};
        if (slice == 0) Clear<kTileTokens>(tile);
        const auto own = tokens.subspan(first, std::min(kTileTokens, count - first));
        if (view.last) output.Prefetch(own);
        ahead.Advance(bytes_ahead);
        MultiplyTile(unpacked, InputsOf<kTileTokens>(own, slice), tile);
        if (view.last) output.Write(own, tile);
      }
    }
  }

 private:
  using Slice = SliceOf<Block>;
  using Input = typename Slice::Input;
  static constexpr int kColumns = SliceColumns(Block::kForm.family);

  template <int kTokens>
  static HWY_INLINE void Clear(TileSums tile) {
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kPanelRows; i += kLanes) {
      StoreFloats(Splat(0.0F), tile.sums + i);
      if (Block::kForm.family == Family::kFloat) StoreFloats(Splat(0.0F), tile.terms + i);
    }
  }

  // The last token fills a short tile.
  template <int kTokens>
  HWY_INLINE TileInputs<Input, kTokens> InputsOf(std::span<const Token> tokens, int slice) const {
    TileInputs<Input, kTokens> inputs;
    for (size_t t = 0; t < kTokens; ++t) {
      inputs.at[t] = &inputs_[slice * stride_ + tokens[std::min(t, tokens.size() - 1)].input];
    }
    return inputs;
  }

  // Out of line, or the compiler hoists the slice's loads out of the loop over tokens.
  template <int kTokens>
  static HWY_NOINLINE void MultiplyTile(const Slice& slice,
                                        const TileInputs<Input, kTokens>& inputs, TileSums tile) {
    slice.MultiplyTile(inputs, tile);
  }

  HWY_INLINE SliceView View(int panel, int slice) const {
    const Matrix& matrix = projection_.matrix;
    return {.bytes = panels_ + panel * panel_bytes_ + int64_t{slice} * Slice::kBytes,
            .first_column = slice * kColumns,
            .columns = std::min(kColumns, matrix.columns - slice * kColumns),
            .last = slice + 1 == slices_,
            .levels = levels_};
  }

  const Projection& projection_;
  const Input* inputs_;
  int64_t stride_;
  size_t panel_bytes_;
  const std::byte* panels_;
  const MixLevels* levels_;
  int slices_;
};

inline void Multiply(const Projection& projection, const PreparedInput& input,
                     const ProductPart& part, PanelSums& scratch) {
  const Range panels = part.panels;
  const std::span<const Token> tokens = part.tokens;
  if (panels.size() <= 0) return;
  ProductBlocks::Visit(projection.matrix.type, [&](auto tag) HWY_ATTR {
    using Block = typename decltype(tag)::Block;
    const PanelMultiplier<Block> multiplier(projection, input, part.member);
    if (tokens.size() == 1) return multiplier.template FewTokens<1>(panels, tokens);
    // Unpacking halves the work of these types where there is no product of bytes.
    if constexpr (kHasByteDot || !Block::kForm.mixed) {
      if (tokens.size() <= kTileTokens) {
        return multiplier.template FewTokens<kTileTokens>(panels, tokens);
      }
    }
    // A last token that would have a tile to itself takes the panel from the cache instead.
    const bool has_odd = tokens.size() % kTileTokens == 1;
    for (int panel = panels.first; panel < panels.end; ++panel) {
      multiplier.ManyTokens(panel, tokens.first(tokens.size() - (has_odd ? 1 : 0)), scratch);
      if (has_odd) multiplier.template FewTokens<1>({panel, panel + 1}, tokens.last(1));
    }
  });
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
