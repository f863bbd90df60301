#include "gguf/byte_order.h"

#include <numeric>

#include "base/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

// Where each of `count` bytes from `first` on came from, in the second of two blocks.
std::vector<int> Origins(TensorType type, int first, int count) {
  const int size = FindType(type)->block_bytes;
  std::vector<uint8_t> bytes(2 * size);
  std::iota(bytes.begin() + size, bytes.end(), 0);
  EXPECT_OK(SwapByteOrder({"t", type}, std::as_writable_bytes(std::span(bytes))));
  return {bytes.begin() + size + first, bytes.begin() + size + first + count};
}

TEST(ByteOrder, ReversesTheWordsOfABlock) {
  using enum TensorType;
  EXPECT_THAT(Origins(kF64, 0, 8), ElementsAre(7, 6, 5, 4, 3, 2, 1, 0));
  EXPECT_THAT(Origins(kQ4_K, 0, 6), ElementsAre(1, 0, 3, 2, 4, 5));
  EXPECT_THAT(Origins(kQ5_0, 0, 8), ElementsAre(1, 0, 5, 4, 3, 2, 6, 7));
  EXPECT_THAT(Origins(kQ6_K, 206, 4), ElementsAre(206, 207, 209, 208));
  EXPECT_THAT(Origins(kIQ2_XXS, 58, 8), ElementsAre(58, 59, 60, 61, 65, 64, 63, 62));
  EXPECT_THAT(Origins(kMXFP4, 0, 4), ElementsAre(0, 1, 2, 3));
}

TEST(ByteOrder, TwiceChangesNothing) {
  Random random(1);
  for (const TypeInfo& info : KnownTypes()) {
    const std::vector<std::byte> before = random.Bytes(37 * info.block_bytes);
    std::vector<std::byte> bytes = before;
    ASSERT_OK(SwapByteOrder({"t", info.type}, bytes));
    ASSERT_OK(SwapByteOrder({"t", info.type}, bytes));
    EXPECT_EQ(bytes, before) << info.name;
  }
}

}  // namespace
}  // namespace assay
