// The reports that decode tensors: statistics, differences and blocks.

#include <cmath>

#include "base/random.h"
#include "inspect/block_fields.h"
#include "inspect/diff.h"
#include "inspect/stats.h"
#include "tests/inspect/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

MemorySource OneTensor(const std::vector<float>& values) {
  MemorySource model;
  model.AddF32("w", {std::ssize(values)}, values);
  return model;
}

TEST(Stats, AgreeWithPlainSumsOnAnyThreads) {
  const TempDir dir;
  Random random(1);
  ThreadPool one(1);
  ThreadPool three(3);
  for (const int count : {3, 6, 2049, 300001}) {
    std::vector<float> values = random.Normals(count, 1e25F);
    values[0] = 0;
    long double sum = 0;
    long double squares = 0;
    for (const long double value : values) sum += value, squares += value * value;
    const auto [min, max] = std::ranges::minmax(values);
    values.insert(values.begin() + random.Int(0, count), {NAN, INFINITY});

    const Input input = Save(OneTensor(values), dir);
    const Table table = StatsReport(*input.reader(), {{0}}, three).value();
    EXPECT_EQ(RealAt(table, 0, "min"), min);
    EXPECT_EQ(RealAt(table, 0, "max"), max);
    EXPECT_NEAR(RealAt(table, 0, "mean"), sum / count, 1e14);
    EXPECT_NEAR(RealAt(table, 0, "deviation"), std::sqrt((squares - sum * sum / count) / count),
                1e14);
    EXPECT_EQ(IntegerAt(table, 0, "zeros"), std::ranges::count(values, 0));
    EXPECT_EQ(IntegerAt(table, 0, "non_finite"), 2);
    EXPECT_EQ(RealAt(StatsReport(*input.reader(), {{0}}, one).value(), 0, "mean"),
              RealAt(table, 0, "mean"));
  }
}

TEST(Diff, MeasuresOneChangedWeightAgainstTheWholeTensor) {
  const TempDir dir;
  Random random(2);
  ThreadPool pool(2);
  for (const int count : {5, 4099, 300001}) {
    std::vector<float> values(count, 2);
    values[0] = NAN;
    const Input a = Save(OneTensor(values), dir, "a");
    EXPECT_FALSE(Diff(a, a, pool).value().differs);
    values[random.Int(1, count - 1)] = -1;
    const Table table = Diff(a, Save(OneTensor(values), dir, "b"), pool).value().tables[1];
    EXPECT_DOUBLE_EQ(RealAt(table, 0, "relative_error"), 3 / (2 * std::sqrt(count - 1)));
    EXPECT_EQ(RealAt(table, 0, "max_error"), 3);
    EXPECT_EQ(IntegerAt(table, 0, "non_finite"), 1);
  }
}

TEST(Diff, ListsEachKindOfChange) {
  const TempDir dir;
  ThreadPool pool(1);
  const std::vector<float> four = {1, 2, 3, 4};
  MemorySource a;
  MemorySource b;
  for (const char* name : {"same", "reshaped", "removed"}) a.AddF32(name, {4, 1}, four);
  b.AddF32("added", {4}, four);
  b.AddF32("reshaped", {2, 2}, four);
  b.AddF32("same", {4}, four);
  for (MemorySource* model : {&a, &b}) {
    Metadata& metadata = model->mutable_metadata();
    metadata.Set("nan", std::vector<float>{NAN});
    metadata.Set("width", model == &a ? Value(uint32_t{1}) : Value(int32_t{1}));
    metadata.Set("list", std::vector<std::string>{"x", model == &a ? "y" : "z"});
    metadata.Set("text", std::string(500, '.') + (model == &a ? "old" : "new"));
  }
  b.mutable_metadata().Set("extra", true);
  const std::string text =
      TablesAsText(Diff(Save(a, dir, "a"), Save(b, dir, "b"), pool).value().tables);
  for (const char* line :
       {"width +u32 1 +i32 1", "item 1 of 2: \"y\".*item 1 of 2: \"z\"", "old\".*new\"",
        "extra +- +bool true", "reshaped +F32 4 x 1 +F32 2 x 2", "removed +F32 +-", "added +- +F32",
        "Keys that differ +4", "Identical tensors +1"}) {
    EXPECT_THAT(text, testing::ContainsRegex(line));
  }
}

TEST(BlockFields, GiveTheValuesByTheFormulaShown) {
  const TempDir dir;
  Random random(3);
  for (const TypeInfo& type : KnownTypes()) {
    if (type.block_size == 1 || IsMix(type.type)) continue;
    SCOPED_TRACE(type.name);
    std::vector<std::byte> bytes = random.Bytes(6 * static_cast<size_t>(type.block_bytes));
    for (std::byte& byte : bytes) byte &= std::byte{0xbf};  // So that no scale is NaN.
    MemorySource model;
    model.Add({"w", type.type, {3 * type.block_size, 2}}, bytes);
    const Input input = Save(model, dir);
    ASSERT_OK_AND_ASSIGN(const auto tables, BlockReport(*input.reader(), 0, 1, 2));
    EXPECT_EQ(IntegerAt(tables[0], 0, "offset"),
              input.index().location(0).offset + 5 * type.block_bytes);
    const std::string formula = At(tables[0], 0, "formula").text;
    const auto has = [&](const char* part) { return formula.find(part) != formula.npos; };
    const auto& codebook = std::get<std::vector<int64_t>>(At(tables[0], 0, "codebook").value);
    const int zero = has("(code - ") ? std::stoi(formula.substr(formula.find("(code - ") + 8)) : 0;
    const Table& groups = tables[1];
    for (size_t row = 0; row < groups.rows.size(); ++row) {
      const auto& codes = std::get<std::vector<int64_t>>(At(groups, row, "codes").value);
      for (size_t i = 0; i < codes.size(); ++i) {
        double weight =
            RealAt(groups, row, "d") * (has("codebook") ? codebook.at(codes[i]) : codes[i] - zero);
        if (has("scale")) weight *= IntegerAt(groups, row, "scale");
        if (has("- dmin * min"))
          weight -= RealAt(groups, row, "dmin") * IntegerAt(groups, row, "min");
        if (has("+ min")) weight += RealAt(groups, row, "min");
        ASSERT_EQ(static_cast<float>(weight),
                  std::get<std::vector<double>>(At(groups, row, "values").value)[i]);
      }
    }
  }
}

}  // namespace
}  // namespace assay
