// The layout of weights in the CPU back end.
//
// A matrix is cut into panels of a few vectors' worth of rows, and a panel into slices of columns.
// Within a slice each field is stored for all rows side by side. So a lane is a row, whose floats
// add in order with no step across lanes, and a product reads memory in one rising stream.
// The members of a stack follow one another, each in whole panels.
//
//   float slice:        [64 columns]
//   small-block slice:  [each d] [each min] [levels of each run of 32]
//   super-block slice:  [d] [dmin] [codes] [levels of each run of 32]
//
// Levels and codes are bytes, four to a word, squeezed into Planes. Most types keep their size, but
// for the zeros that fill the last panel and the last float slice.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/arithmetic/product.h"
#include "kernels/blocks/rocm_blocks.h"
#include "kernels/ops.h"

namespace assay::cpu {

constexpr int kRunSize = 32;
constexpr int kRunWords = kRunSize / 4;
constexpr int kSpanRuns = kSpan / kRunSize;

// `words` words of `bits`-bit bytes, as a plane of their low bits and one of the rest. Of a plane's
// n words, word i % n holds word i, above those before it.
struct Planes {
  int bits;
  int words;

  constexpr int low_bits() const { return std::bit_floor(static_cast<unsigned>(bits)); }
  constexpr int high_bits() const { return bits - low_bits(); }
  constexpr int low_words() const { return words * low_bits() / 8; }
  constexpr int high_words() const { return words * high_bits() / 8; }
  constexpr int packed_words() const { return low_words() + high_words(); }
};

constexpr int SubBlocks(const Form& form) { return kSpan / form.sub_size; }

// A super-block's codes are its scales, then its mins. A word has four in the order 0, 2, 1, 3, so
// that one mask leaves two neighbours as 16-bit numbers.
constexpr Planes CodePlanes(const Form& form) {
  return {form.scale_bits, SubBlocks(form) * (form.has_min ? 2 : 1) / 4};
}

// Added to a signed scale to make its code.
constexpr int ScaleBias(const Form& form) { return form.has_min ? 0 : 1 << (form.scale_bits - 1); }

constexpr int SliceColumns(Family family) { return family == Family::kFloat ? kQuarter : kSpan; }

// Whether each d is packed as a sign and a 7-bit float, and not in 16 bits. In types 105 and 106
// the sign selects the codebook.
constexpr bool HasByteScales(const Form& form) {
  return form.mixed || form.d_unit == kByteScaleUnit;
}

constexpr int DBytes(const Form& form) { return HasByteScales(form) ? 1 : 2; }

// What one row's share of `columns` takes, in a quantized form.
constexpr int64_t PackedBytes(const Form& form, int64_t columns) {
  const int float_bytes = DBytes(form) + (form.has_min ? 2 : 0);
  const int64_t scale_bytes =
      form.family == Family::kSmallBlock
          ? columns / form.sub_size * float_bytes
          : columns / kSpan * (float_bytes + 4 * CodePlanes(form).packed_words());
  return scale_bytes + columns * form.level_bits / 8;
}

// For each row of a panel.
size_t PackedRowBytes(const Matrix& matrix);

// Lays out panel `index`, which counts through all members. `panel` must be all zeros.
void PackPanel(const Matrix& matrix, int64_t index, int panel_rows, std::byte* panel);

}  // namespace assay::cpu
