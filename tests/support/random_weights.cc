#include "tests/support/random_weights.h"

#include <cstring>

#include "kernels/blocks/block_types.h"

namespace assay {
namespace {

template <typename Block>
void SetScales(Block& block, float deviation, Random& random) {
  constexpr Form kForm = Block::kForm;
  if constexpr (Block::kType == TensorType::kF32) {
    block.value = random.Normal() * deviation;
  } else if constexpr (kForm.family == Family::kFloat) {
    const float value = random.Normal() * deviation;
    block.bits = Block::kType == TensorType::kF16 ? FloatToHalf(value) : FloatToBrain(value);
  } else {
    constexpr float kLevels = 1 << kForm.level_bits;
    constexpr float kScales = 1 << kForm.scale_bits;
    const float d = deviation * random.Uniform(2, 5) / (kLevels * kScales);
    const float centre = d * (kLevels - 1) / 2;
    block.d = FloatToHalf(kForm.has_min || random.Int(0, 1) == 0 ? d : -d);
    if constexpr (kForm.has_min && kForm.family == Family::kSmallBlock) {
      block.min = FloatToHalf(-centre);
    } else if constexpr (kForm.has_min) {
      block.dmin = FloatToHalf(centre);
    }
  }
}

std::vector<std::byte> WithScales(TensorType type, std::vector<std::byte> bytes, float deviation,
                                  Random& random) {
  WeightBlocks::Visit(type, [&](auto tag) {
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

std::vector<std::byte> ConstantWeights(TensorType type, int64_t count, uint8_t byte,
                                       Random& random) {
  return WithScales(type, std::vector(RowBytes(type, count), std::byte{byte}), 1, random);
}

}  // namespace assay
