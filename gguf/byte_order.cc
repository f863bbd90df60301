#include "gguf/byte_order.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "base/status.h"

namespace assay {
namespace {

// Numbers wider than a byte, at even steps in a block.
struct Words {
  int offset = 0;
  int width = 2;
  int count = 0;
  int step = width;
};

using BlockWords = std::array<Words, 2>;

// No default case: a new type must be given its words here.
BlockWords WordsOf(const TypeInfo& info) {
  constexpr Words kScale = {0, 2, 1};
  constexpr Words kTwoScales = {0, 2, 2};
  switch (info.type) {
    using enum TensorType;
    case kI8:
    case kMXFP4:
    case kNVFP4:
    case kQ4_0_ROCM:
    case kQ4_0_ROCM_FAST:
    case kQ6_0_ROCM:
    case kQ8_0_ROCM:
    case kQ3_0_ROCM:
    case kQ3_1_MIX:
    case kQ2_1_MIX:
    case kQ2_0_ROCM:
    case kQ2_0_ROCM_PLAIN:
    case kQ2_0_ROCM_AFFINE:
      return {};
    case kF16:
    case kBF16:
    case kF32:
    case kF64:
    case kI16:
    case kI32:
    case kI64:
      return {Words{0, info.block_bytes, 1}};
    case kQ1_0:
    case kQ2_0:
    case kQ4_0:
    case kQ8_0:
    case kIQ2_S:
    case kIQ3_S:
    case kIQ4_NL:
      return {kScale};
    case kQ4_1:
    case kQ8_1:
    case kQ4_K:
    case kQ5_K:
    case kIQ4_XS:
      return {kTwoScales};
    case kQ5_0:
      return {kScale, Words{2, 4, 1}};  // The fifth bits.
    case kQ5_1:
      return {kTwoScales, Words{4, 4, 1}};
    case kQ2_K:
      return {Words{info.block_bytes - 4, 2, 2}};
    case kQ3_K:
    case kQ6_K:
    case kTQ1_0:
    case kTQ2_0:
      return {Words{info.block_bytes - 2, 2, 1}};
    case kQ8_K:
      return {Words{0, 4, 1}, Words{260, 2, 16}};  // The sums of groups.
    case kIQ2_XXS:
      return {kScale, Words{6, 4, 8, 8}};  // A group's signs and scale follow four index bytes.
    case kIQ2_XS:
      return {kScale, Words{2, 2, 32}};
    case kIQ3_XXS:
      return {kScale, Words{66, 4, 8}};
    case kIQ1_S:
      return {kScale, Words{34, 2, 8}};
    case kIQ1_M:
      return {Words{48, 2, 4}};
  }
  return {};
}

uint16_t Reversed(uint16_t word) { return __builtin_bswap16(word); }
uint32_t Reversed(uint32_t word) { return __builtin_bswap32(word); }
uint64_t Reversed(uint64_t word) { return __builtin_bswap64(word); }

template <typename Word>
void ReverseEach(std::byte* first, size_t count, size_t step) {
  for (size_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, first + i * step, sizeof(word));
    word = Reversed(word);
    std::memcpy(first + i * step, &word, sizeof(word));
  }
}

template <typename Word>
void Reverse(const Words& words, size_t block_bytes, std::span<std::byte> blocks) {
  const size_t count = blocks.size() / block_bytes;
  for (int i = 0; i < words.count && count != 0; ++i) {
    std::byte* first = &blocks[words.offset + i * words.step];
    // With a constant step, the loop over plain numbers vectorizes.
    if (block_bytes == sizeof(Word)) {
      ReverseEach<Word>(first, count, sizeof(Word));
    } else {
      ReverseEach<Word>(first, count, block_bytes);
    }
  }
}

}  // namespace

absl::Status SwapByteOrder(const TensorInfo& tensor, std::span<std::byte> blocks) {
  const TypeInfo* info = FindType(tensor.type);
  if (info == nullptr) {
    return InvalidInput("tensor %s is %s, for which we know no big-endian layout", tensor.name,
                        TypeName(tensor.type));
  }
  for (const Words& words : WordsOf(*info)) {
    if (words.width == 2) Reverse<uint16_t>(words, info->block_bytes, blocks);
    if (words.width == 4) Reverse<uint32_t>(words, info->block_bytes, blocks);
    if (words.width == 8) Reverse<uint64_t>(words, info->block_bytes, blocks);
  }
  return absl::OkStatus();
}

}  // namespace assay
