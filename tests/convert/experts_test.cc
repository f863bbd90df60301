// Stacks of experts, and tensors with scales.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/random.h"
#include "convert/match_weights.h"
#include "kernels/decode.h"
#include "kernels/portable.h"
#include "tests/convert/test_checkpoint.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

// The second of two fused matrices. Experts on their own are e.0.weight and so on.
TensorRule StackRule(int64_t columns, int64_t rows, int64_t experts) {
  return {"t", "e.*.weight", {columns, rows, experts}, {}, {"fused", 1, 2}};
}

absl::StatusOr<Weight> Match(const TensorRule& rule, const TempDir& folder, ScaleBlock block = {}) {
  Blueprint blueprint("test");
  blueprint.tensors = {rule};
  blueprint.fp8_block = block;
  FolderFiles files(folder.path());
  ASSAY_ASSIGN_OR_RETURN(const StoredTensors stored, OpenSafetensors(files));
  ASSAY_ASSIGN_OR_RETURN(std::vector<Weight> weights, MatchWeights(blueprint, stored));
  return std::move(weights[0]);
}

absl::StatusOr<Weight> Match(const TensorRule& rule, const TestTensors& tensors,
                             ScaleBlock block = {}) {
  const TempDir folder;
  folder.Write("model.safetensors", SafetensorsBytes(tensors));
  return Match(rule, folder, block);
}

absl::StatusOr<std::vector<float>> Values(const Weight& weight, int64_t first, int64_t rows) {
  std::vector<std::byte> bytes(rows * weight.info().row_bytes());
  ASSAY_RETURN_IF_ERROR(weight.ReadRows(first, bytes));
  std::vector<float> values(rows * weight.info().columns());
  Decode(weight.info().type, bytes.data(), values);
  return values;
}

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Random FP8 matrices whose codes are powers of two.
struct Fp8Matrices {
  Fp8Matrices(Random& random, std::vector<int64_t> shape, ScaleBlock block, bool exact) {
    const int64_t rows = shape[shape.size() - 2];
    const int64_t columns = shape.back();
    const int64_t count = shape.size() == 3 ? shape[0] : 1;
    const int64_t down = DivideUp(rows, block.rows);
    const int64_t across = DivideUp(columns, block.columns);
    std::vector<float> factors = random.Normals(count * down * across);
    for (float& factor : factors) {
      if (exact) factor = static_cast<float>(1 << random.Int(0, 20));
    }
    codes = {shape, "F8_E4M3"};
    for (int64_t i = 0; i < count * rows * columns; ++i) {
      const int64_t exponent = random.Int(0, 7);
      const int64_t line = i / columns / rows * down + i / columns % rows / block.rows;
      codes.bytes += static_cast<char>((7 + exponent) << 3);
      values.push_back(static_cast<float>(1 << exponent) *
                       factors[line * across + i % columns / block.columns]);
    }
    shape[shape.size() - 2] = down;
    shape.back() = across;
    scales = {shape, "F32", BytesOf(factors)};
  }

  TestTensor codes;
  TestTensor scales;
  std::vector<float> values;
};

TEST(Experts, AnyRowsOfAnFp8StackMatchItsDefinition) {
  Random random(4);
  for (int round = 0; round < 90; ++round) {
    const bool fused = round % 2 == 0;
    const int64_t columns = round < 2 ? 9000 : random.Int(1, 70);  // Several chunks.
    const int64_t rows = round < 2 ? 40 : random.Int(1, 30);
    const int64_t experts = random.Int(2, 4);
    const ScaleBlock block = {random.Int(1, 16), random.Int(1, 40)};
    TestTensors tensors;
    std::vector<float> expected;
    if (fused) {
      const Fp8Matrices all(random, {experts, 2 * rows, columns}, block, round % 3 == 0);
      tensors = {{"fused", all.codes}, {"fused_scale_inv", all.scales}};
      for (int64_t i = 0; i < std::ssize(all.values); ++i) {
        if (i / (rows * columns) % 2 == 1) expected.push_back(all.values[i]);
      }
    }
    for (int64_t expert = 0; !fused && expert < experts; ++expert) {
      const Fp8Matrices one(random, {rows, columns}, block, expert != 1 || round % 3 == 0);
      tensors[absl::StrCat("e.", expert, ".weight")] = one.codes;
      tensors[absl::StrCat("e.", expert, expert == 0 ? ".scale" : ".weight_scale_inv")] =
          one.scales;
      expected.insert(expected.end(), one.values.begin(), one.values.end());
    }
    ASSERT_OK_AND_ASSIGN(const Weight weight,
                         Match(StackRule(columns, rows, experts), tensors, block));
    EXPECT_EQ(weight.info().type, round % 3 == 0 ? TensorType::kBF16 : TensorType::kF32);
    const int64_t first = round < 2 ? 1 : random.Int(0, rows * experts - 1);
    const int64_t count = round < 2 ? 2 * rows - 1 : random.Int(1, rows * experts - first);
    ASSERT_OK_AND_ASSIGN(const std::vector<float> found, Values(weight, first, count));
    ASSERT_TRUE(
        std::ranges::equal(found, std::span(expected).subspan(first * columns, found.size())))
        << "round " << round;
  }
}

TEST(Experts, TakeOneScaleForAWholeMatrix) {
  ASSERT_OK_AND_ASSIGN(
      const Weight weight,
      Match(StackRule(2, 1, 1), {{"e.0.weight", {{1, 2}, "F8_E4M3", "\x38\xc0"}},
                                 {"e.0.scale", {{}, "F32", BytesOf<float>({3})}}}));
  EXPECT_EQ(Values(weight, 0, 1).value(), (std::vector<float>{3, -6}));
}

TEST(Experts, NameWhatIsWrongWithThem) {
  const auto match = [](const TestTensor& values, const TestTensor& scales) {
    return Match(StackRule(64, 2, 1), {{"e.0.weight", values}, {"e.0.scale", scales}}, {1, 16});
  };
  const TestTensor fp8 = {{2, 64}, "F8_E4M3"};
  const TestTensor fp4 = {{2, 32}, "I8"};
  EXPECT_EQ(match(fp4, {{2, 2}, "F8_E8M0"}).value().info().type, TensorType::kMXFP4);
  EXPECT_ERROR(match(fp8, {{2, 2}}), "its scales is [2, 2], but the config gives [2, 4]");
  EXPECT_ERROR(match(fp8, {{2, 4}, "I64"}), "scales: its type is \"I64\"");
  EXPECT_ERROR(match(fp4, {{2, 4}, "F8_E8M0"}), "the config gives [2, 2]");
  EXPECT_ERROR(match(fp4, {{2, 2}, "F8_E4M3"}), "FP4 needs F8_E8M0");
  EXPECT_ERROR(match({{2, 64}, "I8"}, {{2, 2}, "F8_E8M0"}), "as FP4, its shape is [2, 64]");
  EXPECT_ERROR(match({{2, 64}, "BF16"}, {{2, 4}}), "it has scales, but its type is \"BF16\"");
  EXPECT_ERROR(Match(StackRule(64, 2, 1), {{"e.0.weight", fp8}}), "FP8, but has no scales");
  EXPECT_ERROR(Values(match(fp4, {{2, 2}, "F8_E8M0", "abc\xff"}).value(), 1, 1), "not a number");

  const TestTensor plain = {{2, 64}};
  EXPECT_EQ(
      Match(StackRule(64, 2, 3), {{"e.2.weight", plain}, {"e.3.weight", plain}}).status().message(),
      "missing tensors: e.0.weight; tensors that test has no place for: e.3.weight");
}

TEST(Experts, ThatATableNamesMustExist) {
  const auto read = [](int64_t index) -> absl::StatusOr<std::vector<int32_t>> {
    ASSAY_ASSIGN_OR_RETURN(const Weight weight,
                           Match({"t", "t", {2, 1}, {.index_limit = 5}},
                                 {{"t", {{1, 2}, "I64", BytesOf<int64_t>({1, index})}}}));
    std::vector<int32_t> indices(2);
    ASSAY_RETURN_IF_ERROR(weight.ReadRows(0, std::as_writable_bytes(std::span(indices))));
    return indices;
  };
  EXPECT_EQ(read(4).value(), (std::vector<int32_t>{1, 4}));
  for (const int64_t index : {int64_t{5}, int64_t{-1}, int64_t{1} << 32}) {
    EXPECT_ERROR(read(index), "expected 0 to 4");
  }
}

// Gemma 4's per-layer table, in a file that is one hole but for its last weight.
TEST(Weight, ReadsPastTwoBillionElements) {
  constexpr int64_t kColumns = 10752;
  constexpr int64_t kRows = 262144;
  const TempDir folder;
  const std::string header = SafetensorsBytes(
      absl::StrFormat(R"({"t": {"dtype": "BF16", "shape": [%d, %d], "data_offsets": [0, %d]}})",
                      kRows, kColumns, 2 * kRows * kColumns),
      "");
  const std::string path = folder.Write("model.safetensors", header);
  std::filesystem::resize_file(path, header.size() + 2 * kRows * kColumns - 2);
  std::ofstream(path, std::ios::app) << "\x80\x3f";
  ASSERT_OK_AND_ASSIGN(const Weight weight, Match({"t", "t", {kColumns, kRows}}, folder));
  EXPECT_EQ(Values(weight, kRows - 1, 1).value().back(), 1);
}

}  // namespace
}  // namespace assay
