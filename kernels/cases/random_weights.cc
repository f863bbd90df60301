#include "kernels/cases/random_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/blocks/block_types.h"

namespace assay {
namespace {

// Stores about `d`.
void SetD(BlockMXFP4& block, float d, Random& /*random*/) {
  block.exponent = static_cast<uint8_t>(128 + std::ilogb(d));
}

void SetD(BlockIQ1_M& block, float d, Random& /*random*/) {
  uint16_t bits = FloatToHalf(d / BlockIQ1_M::kForm.d_unit);
  for (uint16_t& code : block.codes) {
    code = static_cast<uint16_t>((code & 0xfff) | bits << 12);
    bits >>= 4;
  }
}

template <typename Block>
void SetD(Block& block, float d, [[maybe_unused]] Random& random) {
  if constexpr (Block::kForm.d_unit == kByteScaleUnit) {
    const int code = FloatToHalf(std::abs(d) / kByteScaleUnit) >> 7;
    for (uint8_t& scale : block.scales) scale = static_cast<uint8_t>(code + random.Int(0, 2));
    if (Block::kType == TensorType::kQ2_0_ROCM && d < 0) block.scales[0] |= 0x80;
  } else {
    block.d = FloatToHalf(d / Block::kForm.d_unit);
  }
}

// Twice the root mean square of the block's weights before d, and at least 1.
template <typename Block>
float IntegerRange(const Block& block) {
  constexpr Form kForm = Block::kForm;
  float squares = 0;
  for (int i = 0; i < kForm.block_size; ++i) {
    int value = IntegerValue(block, i);
    if constexpr (kForm.family == Family::kSuperBlock) value *= block.Scale(i / kForm.sub_size);
    squares += static_cast<float>(value * value);
  }
  return std::max(1.0F, 2 * std::sqrt(squares / kForm.block_size));
}

template <typename Block>
void SetScales(Block& block, float deviation, Random& random) {
  constexpr Form kForm = Block::kForm;
  if constexpr (Block::kType == TensorType::kF32) {
    block.value = random.Normal() * deviation;
  } else if constexpr (kForm.family == Family::kFloat) {
    const float value = random.Normal() * deviation;
    block.bits = Block::kType == TensorType::kF16 ? FloatToHalf(value) : FloatToBrain(value);
  } else if constexpr (kForm.mixed) {
    const int code = FloatToHalf(deviation / kByteScaleUnit) >> 7;
    for (uint8_t& scale : block.scales) scale = (scale & 0x80) | (code + (scale & 7));
  } else {
    constexpr float kLevels = 1 << kForm.level_bits;
    const float d = deviation * random.Uniform(1, 3) / IntegerRange(block);
    const float centre = d * (kLevels - 1) / 2;
    SetD(block, kForm.has_min || random.Int(0, 1) == 0 ? d : -d, random);
    if constexpr (requires { block.min; }) {
      block.min = FloatToHalf(-centre);
    } else if constexpr (requires { block.dmin; }) {
      block.dmin = FloatToHalf(centre);
    }
  }
}

std::vector<std::byte> WithScales(TensorType type, std::vector<std::byte> bytes, float deviation,
                                  Random& random) {
  ProductBlocks::Visit(type, [&](auto tag) {
    typename decltype(tag)::Block block;
    for (size_t at = 0; at < bytes.size(); at += sizeof(block)) {
      std::memcpy(&block, &bytes[at], sizeof(block));
      SetScales(block, deviation, random);
      std::memcpy(&bytes[at], &block, sizeof(block));
    }
  });
  return bytes;
}

}  // namespace

std::vector<std::byte> RandomWeights(TensorType type, int64_t count, float deviation,
                                     Random& random) {
  return WithScales(type, random.Bytes(RowBytes(type, count)), deviation, random);
}

MixCodebooks RandomCodebooks(Random& random) {
  MixCodebooks books;
  if (random.Int(0, 4) == 0) books.mode = MixCodebooks::Mode::kFixed;
  for (auto& levels : books.levels) {
    const int64_t kind = random.Int(0, 9);
    for (uint16_t& level : levels) {
      const int exponent = kind == 0 ? static_cast<int>(random.Int(-12, 2)) : 0;
      level = kind == 1 ? 0 : FloatToBrain(std::ldexp(random.Normal(), exponent));
    }
  }
  return books;
}

std::vector<std::byte> ConstantWeights(TensorType type, int64_t count, uint8_t byte,
                                       Random& random) {
  return WithScales(type, std::vector(RowBytes(type, count), std::byte{byte}), 1, random);
}

}  // namespace assay
