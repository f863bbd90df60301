// Every weight type is a block struct, laid out as in a file, that unpacks to one of three forms.
// Kernels are written per form, so a new type needs its accessors and no new matrix product.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "kernels/half.h"
#include "kernels/portable.h"

namespace assay {

// Below, value(i) is Level(i) - zero, or that level's entry in the codebook, and s = i / sub_size.
enum class Family {
  // weight = Value()
  kFloat,
  // weight = d * value(i) + min, with a float d for each s
  kSmallBlock,
  // 256 weights: weight = d * Scale(s) * value(i) - dmin * Min(s)
  kSuperBlock,
};

// Up to 16 integers, stored as unsigned bytes that count from the lowest, as kernels take them.
struct Codebook {
  uint64_t words[2] = {};
  int zero = 0;
  int bits = 0;

  constexpr Codebook() = default;
  constexpr Codebook(std::initializer_list<int> values) {
    for (const int value : values) zero = std::max(zero, -value);
    int level = 0;
    for (const int value : values) {
      while ((value + zero) >> bits != 0) ++bits;
      words[level / 8] |= static_cast<uint64_t>(value + zero) << (level % 8 * 8);
      ++level;
    }
  }

  constexpr bool empty() const { return bits == 0; }
  constexpr int operator[](int level) const {
    return static_cast<int>((level < 8 ? words[0] : words[1]) >> (level % 8 * 8) & 0xff) - zero;
  }
};

struct Form {
  Family family;
  int block_size = 1;
  int level_bits = 0;  // Levels are unsigned.
  int zero = 0;        // The level that stands for zero.
  bool has_min = false;
  int sub_size = 32;
  int scale_bits = 0;  // Of Scale() and of Min(). Scales are signed in a form without mins.
  Codebook codebook;
  float d_unit = 1;      // A power of two that multiplies the stored d.
  bool brain_d = false;  // d is a bfloat16 and not a float16.
  bool mixed = false;    // Values and d come from the matrix's own codebooks: see arithmetic/mix.h.

  // The activations that share a step when they meet a quantized type.
  constexpr int group_size() const { return family == Family::kSuperBlock ? 256 : 32; }

  // The same weights, once each level has been replaced by its codebook's byte.
  constexpr Form LookedUp() const {
    Form form = *this;
    if (codebook.empty()) return form;
    form.level_bits = codebook.bits;
    form.zero = codebook.zero;
    form.codebook = {};
    return form;
  }
};

// The 16 bits of the d that weight `i` has: the member `d`, unless the block has a function for it.
template <typename Block>
ASSAY_PORTABLE uint16_t StoredD(const Block& block, [[maybe_unused]] int i) {
  if constexpr (requires { block.StoredD(i); }) {
    return block.StoredD(i);
  } else {
    return block.d;
  }
}

// The same for the float16 min of a small block.
template <typename Block>
ASSAY_PORTABLE uint16_t StoredMin(const Block& block) {
  if constexpr (requires { block.StoredMin(); }) {
    return block.StoredMin();
  } else {
    return block.min;
  }
}

template <typename Block>
ASSAY_PORTABLE float DecodeD(uint16_t stored) {
  constexpr Form kForm = Block::kForm;
  const float d = kForm.brain_d ? BrainToFloat(stored) : HalfToFloat(stored);
  return kForm.d_unit == 1 ? d : d * kForm.d_unit;
}

template <typename Block>
ASSAY_PORTABLE int IntegerValue(const Block& block, int i) {
  constexpr Form kForm = Block::kForm;
  return kForm.codebook.empty() ? block.Level(i) - kForm.zero : kForm.codebook[block.Level(i)];
}

// Weight `i` of a block. All products are exact, so this equals ggml's decoding bit for bit.
template <typename Block>
ASSAY_PORTABLE float Weight(const Block& block, [[maybe_unused]] int i) {
  constexpr Form kForm = Block::kForm;
  if constexpr (kForm.family == Family::kFloat) {
    return block.Value();
  } else {
    const auto value = static_cast<float>(IntegerValue(block, i));
    const float d = DecodeD<Block>(StoredD(block, i));
    if constexpr (kForm.family == Family::kSmallBlock) {
      float weight = d * value;
      if constexpr (kForm.has_min) weight += HalfToFloat(StoredMin(block));
      return weight;
    } else {
      const int sub = i / kForm.sub_size;
      float weight = d * static_cast<float>(block.Scale(sub)) * value;
      if constexpr (kForm.has_min) {
        weight -= HalfToFloat(block.dmin) * static_cast<float>(block.Min(sub));
      }
      return weight;
    }
  }
}

}  // namespace assay
