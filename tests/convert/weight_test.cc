#include "convert/weight.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "tests/convert/test_checkpoint.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

StoredTensor Store(const TestTensor& tensor) {
  const TestCheckpoint folder;
  folder.SetTensors({{"t", tensor}});
  FolderFiles files(folder.path());
  return OpenSafetensors(files).value().at("t");
}

absl::StatusOr<Weight> Create(const TensorRule& rule, const StoredTensor& stored) {
  return Weight::Create(rule, {StoredRows::Create(stored, {}, {stored.shape}).value()});
}

TEST(Weight, AnyRowsMatchTheDefinitionOfTheirLayout) {
  Random random(3);
  for (int round = 0; round < 120; ++round) {
    const int64_t head = 2 * random.Int(1, 20);
    const int64_t rows = head * random.Int(1, 4);
    const int64_t columns = random.Int(1, 100);
    const int64_t size = round % 2 == 0 ? 4 : 2;
    const Layout layout = {.transposed = round % 3 == 1,
                           .rotary_head_size = round % 3 == 2 ? head : 0};
    const StoredTensor stored =
        Store({layout.transposed ? std::vector{columns, rows} : std::vector{rows, columns},
               size == 4 ? "F32" : "BF16"});
    ASSERT_OK_AND_ASSIGN(const Weight weight, Create({"t", "t", {columns, rows}, layout}, stored));

    const int64_t first = random.Int(0, rows - 1);
    std::string expected;
    for (int64_t row = first, end = random.Int(first + 1, rows); row < end; ++row) {
      const int64_t within = row % head;
      const int64_t from =
          layout.rotary_head_size > 0 ? row - within + within / 2 + within % 2 * head / 2 : row;
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t index = layout.transposed ? column * rows + row : from * columns + column;
        expected += std::string(stored.file->text().substr(stored.offset + index * size, size));
      }
    }
    std::string found(expected.size(), '\0');
    ASSERT_OK(weight.ReadRows(first, std::as_writable_bytes(std::span(found))));
    ASSERT_TRUE(found == expected) << "round " << round;
  }
}

TEST(Weight, WidensAndInterleavesAVector) {
  const std::string one_to_four("\x00\x3c\x00\x40\x00\x42\x00\x44", 8);
  ASSERT_OK_AND_ASSIGN(const Weight weight, Create({"t", "t", {4}, {.rotary_head_size = 4}},
                                                   Store({{4}, "F16", one_to_four})));
  EXPECT_EQ(weight.info().type, TensorType::kF32);
  std::vector<float> values(4);
  ASSERT_OK(weight.ReadRows(0, std::as_writable_bytes(std::span(values))));
  EXPECT_EQ(values, (std::vector<float>{1, 3, 2, 4}));
}

}  // namespace
}  // namespace assay
