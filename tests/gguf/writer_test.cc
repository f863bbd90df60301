#include "gguf/writer.h"

#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "tests/gguf/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(GgufWriter, RandomModelsReadBackTheSame) {
  const TempDir dir;
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const MemorySource model = RandomContainer(random);
    const std::string path = dir.Path(absl::StrCat(trial));
    ASSERT_OK(WriteGguf(model, path));
    ASSERT_OK_AND_ASSIGN(const auto read, GgufReader::Open(path));
    ASSERT_TRUE(std::ranges::equal(read->metadata().entries(), model.metadata().entries()));
    ASSERT_EQ(read->parts()[0].size, GgufFileSize(model.metadata(), model.tensors()).value());
    ASSERT_EQ(read->tensors().size(), model.tensors().size());
    const int64_t alignment = model.metadata().GetInt("general.alignment", 32).value();
    for (size_t i = 0; i < model.tensors().size(); ++i) {
      ASSERT_EQ(read->FindTensor(model.tensors()[i].name), i);
      ASSERT_EQ(read->tensors()[i].shape, model.tensors()[i].shape);
      ASSERT_EQ(read->location(i).offset % alignment, 0);
      ASSERT_EQ(ReadTensor(*read, i), ReadTensor(model, i));
      ASSERT_TRUE(std::ranges::equal(read->TensorBytes(i).value(), ReadTensor(model, i)));
    }
  }
}

TEST(GgufWriter, RowsMayArriveInAnyOrderFromAnyThread) {
  constexpr int64_t kRows = 1009;
  constexpr int64_t kRowBytes = 34;
  const TempDir dir;
  const std::vector<std::byte> bytes = Random(2).Bytes(kRows * kRowBytes);
  MemorySource model;
  model.Add({"w", TensorType::kQ8_0, {32, kRows}}, bytes);
  ASSERT_OK(WriteGguf(model, dir.Path("ordered")));

  ASSERT_OK_AND_ASSIGN(const auto writer,
                       GgufWriter::Create(dir.Path("scattered"), {}, model.tensors()));
  ThreadPool(4).ParallelFor(kRows, [&](int64_t index, int /*worker*/) {
    const int64_t row = index * 389 % kRows;
    EXPECT_OK(writer->WriteRows(0, row, std::span(bytes).subspan(row * kRowBytes, kRowBytes)));
  });
  ASSERT_OK(writer->Finish());
  EXPECT_EQ(Contents(dir.Path("scattered")), Contents(dir.Path("ordered")));
}

TEST(GgufWriter, PublishesNothingWithARowMissingOrRepeated) {
  const TempDir dir;
  const TensorInfo tensors[] = {{"w", TensorType::kF32, {1, 2}}};
  const std::vector<std::byte> row(4);
  ASSERT_OK_AND_ASSIGN(auto writer, GgufWriter::Create(dir.Path("out"), {}, tensors));
  EXPECT_ERROR(writer->WriteRows(0, 2, row), "not whole rows");
  EXPECT_ERROR(writer->WriteRows(0, 0, std::span(row).first(3)), "not whole rows");
  ASSERT_OK(writer->WriteRows(0, 0, row));
  EXPECT_ERROR(writer->Finish(), "row 1 of tensor w was never written");
  ASSERT_OK(writer->WriteRows(0, 0, row));
  EXPECT_ERROR(writer->Finish(), "row 0 of tensor w was written twice");
  writer.reset();
  EXPECT_THAT(dir.List(), testing::IsEmpty());
}

TEST(GgufWriter, RefusesWhatCouldNotBeRead) {
  const TensorInfo good = {"w", TensorType::kF32, {4}};
  EXPECT_ERROR(GgufFileSize({}, std::vector{good, good}), "duplicate");
  EXPECT_ERROR(GgufFileSize({}, std::vector<TensorInfo>{{"w", TensorType::kQ4_K, {576}}}), "block");

  Metadata misaligned;
  misaligned.Set("general.alignment", uint32_t{24});
  EXPECT_ERROR(GgufFileSize(misaligned, {}), "power of two");

  Array nested;
  for (int depth = 1; depth <= 32; ++depth) nested = Array{std::vector<Array>(1, nested)};
  Metadata deep;
  deep.Set("deep", nested);
  EXPECT_ERROR(GgufFileSize(deep, {}), "nest more than 32 deep");
}

}  // namespace
}  // namespace assay
