#include <cstring>

#include "base/random.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/pack.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

template <typename Block>
Block Repacked(const Block& block) {
  constexpr Form kForm = Block::kForm;
  std::conditional_t<kForm.family == Family::kSuperBlock, UnpackedSuperBlock, UnpackedSmallBlock>
      fields = {};
  if constexpr (Block::kType == TensorType::kMXFP4) {
    fields.d = block.exponent;
  } else {
    fields.d = block.d;
  }
  for (int i = 0; i < kForm.block_size; ++i) fields.levels[i] = block.Level(i);
  if constexpr (kForm.family == Family::kSuperBlock) {
    for (int s = 0; s < kForm.block_size / kForm.sub_size; ++s) {
      fields.scales[s] = block.Scale(s) - LimitsOf<Block>().lowest_code;
      if constexpr (kForm.has_min) fields.mins[s] = block.Min(s);
    }
    if constexpr (kForm.has_min) fields.dmin = block.dmin;
  } else if constexpr (kForm.has_min) {
    fields.min = block.min;
  }
  Block packed{};
  Pack(fields, packed);
  return packed;
}

template <GridBlock Block>
Block Repacked(const Block& block) {
  constexpr int kBits = Block::Grid::kBits;
  constexpr int kSubSize = Block::kForm.sub_size;
  UnpackedGridBlock fields = {.d = block.d};
  for (int i = 0; i < 256; ++i) {
    const uint32_t level = block.Level(i);
    fields.runs[i / 8] |= level >> kBits << (i % 8) | level % (1 << kBits) << (8 + i % 8 * kBits);
    fields.scales[i / kSubSize] = block.Scale(i / kSubSize) / 2;
  }
  Block packed{};
  Pack(fields, packed);
  return packed;
}

TEST(Blocks, PackUndoesTheAccessorsForAnyBytes) {
  Random random(1);
  for (const TensorType type : EncodedGgmlBlocks::kTypes) {
    EncodedGgmlBlocks::Visit(type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (Block::kForm.family != Family::kFloat) {
        for (int trial = 0; trial < 100; ++trial) {
          Block block{};
          std::memcpy(&block, random.Bytes(sizeof(Block)).data(), sizeof(Block));
          const Block packed = Repacked(block);
          ASSERT_EQ(std::memcmp(&packed, &block, sizeof(Block)), 0) << TypeName(type);
        }
      }
    });
  }
}

TEST(Blocks, DecodeAsGgmlDoes) {
  SKIP_WITHOUT_SHARED("vectors/ggml-types");
  ASSERT_OK_AND_ASSIGN(const auto quantized,
                       GgufReader::Open(SharedPath("vectors/ggml-types/quantized.gguf")));
  ASSERT_OK_AND_ASSIGN(const auto reference,
                       GgufReader::Open(SharedPath("vectors/ggml-types/dequantized.gguf")));
  for (const TensorType type : EncodedGgmlBlocks::kTypes) {
    const std::string name = TypeName(type);
    ASSERT_OK_AND_ASSIGN(const auto blocks, quantized->TensorBytes(*quantized->FindTensor(name)));
    ASSERT_OK_AND_ASSIGN(const auto floats, reference->TensorBytes(*reference->FindTensor(name)));
    std::vector<float> decoded(floats.size() / sizeof(float));
    Decode(type, blocks.data(), decoded);
    EXPECT_EQ(std::memcmp(decoded.data(), floats.data(), floats.size()), 0) << name;
    EXPECT_TRUE(ScalesAreFinite(type, blocks)) << name;
  }
}

TEST(Blocks, FindEitherScaleOfAnyBlockNotFinite) {
  BlockQ2_K blocks[3] = {};
  const auto finite = [&] {
    return ScalesAreFinite(TensorType::kQ2_K, std::as_bytes(std::span(blocks)));
  };
  EXPECT_TRUE(finite());
  blocks[2].dmin = 0xfc00;
  EXPECT_FALSE(finite());
  blocks[2] = {.d = 0x7e00};
  EXPECT_FALSE(finite());
}

}  // namespace
}  // namespace assay
