#include "gguf/imatrix.h"

#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

template <typename T>
std::string Raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string LegacyEntry(const std::string& name, int32_t calls) {
  return Raw<int32_t>(name.size()) + name + Raw(calls) + Raw(2) + Raw(3.0F) + Raw(6.0F);
}

const std::string kEntries = Raw(2) + LegacyEntry("a.weight", 3) + LegacyEntry("b.weight", 0);

TEST(Imatrix, ReadsTheLegacyFormWithOrWithoutItsTrailer) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(Imatrix imatrix,
                       ReadImatrix(dir.Write("i.gguf", kEntries + Raw(7) + Raw(4) + "wiki")));
  EXPECT_THAT(imatrix.entries["a.weight"].sums, ElementsAre(3, 6));
  EXPECT_THAT(imatrix.entries["a.weight"].counts, ElementsAre(3));
  EXPECT_THAT(imatrix.entries["b.weight"].counts, ElementsAre(1));
  EXPECT_THAT(imatrix.datasets, ElementsAre("wiki"));
  EXPECT_EQ(imatrix.chunk_count, 7);
  ASSERT_OK_AND_ASSIGN(imatrix, ParseLegacyImatrix(kEntries));
  EXPECT_EQ(imatrix.chunk_count, 0);
}

TEST(Imatrix, RefusesADamagedLegacyFile) {
  for (size_t size = 0; size < kEntries.size(); ++size) {
    EXPECT_ERROR(ParseLegacyImatrix(kEntries.substr(0, size)),
                 size < 8 ? "not an imatrix" : "truncated");
  }
  EXPECT_ERROR(ParseLegacyImatrix(Raw(2) + LegacyEntry("a", 1) + LegacyEntry("a", 1)), "a twice");
  EXPECT_ERROR(ParseLegacyImatrix(Raw(1) + Raw(1) + "a" + Raw(1) + Raw(-1)), "negative");
  EXPECT_ERROR(ParseLegacyImatrix(Raw(1) + Raw(1) + "a" + Raw(1) + Raw(INT32_MAX)), "truncated");
  EXPECT_ERROR(ParseLegacyImatrix(kEntries + Raw(1) + Raw(0) + "xy"), "2 bytes are left over");
  EXPECT_ERROR(ParseLegacyImatrix("version https://git-lfs.github.com/spec/v1\n"), "LFS");
}

TEST(Imatrix, ReadsTheGgufFormWithACountForEachExpert) {
  const TempDir dir;
  const std::string path = dir.Path("imatrix.dat");
  MemorySource file;
  file.mutable_metadata().Set("imatrix.chunk_count", uint32_t{5});
  file.mutable_metadata().Set("imatrix.datasets", std::vector<std::string>{"a", "b"});
  file.AddF32("w.weight", {1}, std::vector{1.0F});
  ASSERT_OK(WriteGguf(file, path));
  EXPECT_ERROR(ReadImatrix(path), "is not an imatrix");

  file.AddF32("w.weight.in_sum2", {2, 2}, std::vector<float>{1, 2, 0, 0});
  ASSERT_OK(WriteGguf(file, path));
  EXPECT_ERROR(ReadImatrix(path), "w.weight has 4 sums and 0 counts");

  file.AddF32("w.weight.counts", {1, 2}, std::vector<float>{9, 0});
  ASSERT_OK(WriteGguf(file, path));
  ASSERT_OK_AND_ASSIGN(Imatrix imatrix, ReadImatrix(path));
  const Imatrix::Entry& entry = imatrix.entries["w.weight"];
  EXPECT_THAT(entry.sums, ElementsAre(1, 2, 0, 0));
  EXPECT_EQ(entry.CountAt(1), 9);
  EXPECT_EQ(entry.CountAt(2), 0);
  EXPECT_THAT(imatrix.datasets, ElementsAre("a", "b"));
  EXPECT_EQ(imatrix.chunk_count, 5);
}

TEST(Imatrix, WritesBothForms) {
  const TempDir dir;
  const std::string path = dir.Path("out");
  const Imatrix made = {{{"experts", {{10, 20, 0, 0, 3, 6}, {5, 0, 3}}}}, {"wiki"}, 7, 2};
  ASSERT_OK(WriteImatrix(made, ImatrixForm::kGguf, path, {}));
  ASSERT_OK_AND_ASSIGN(Imatrix read, ReadImatrix(path));
  EXPECT_EQ(read.entries["experts"].sums, made.entries.at("experts").sums);
  EXPECT_THAT(read.entries["experts"].counts, ElementsAre(5, 0, 3));
  EXPECT_EQ(read.chunk_size, 2);

  EXPECT_ERROR(WriteImatrix(made, ImatrixForm::kLegacy, path, {}), "--force");
  ASSERT_OK(WriteImatrix(made, ImatrixForm::kLegacy, path, {.force = true}));
  EXPECT_EQ(Contents(path), Raw(1) + Raw(7) + "experts" + Raw(3) + Raw(6) + Raw(6.0F) + Raw(12.0F) +
                                Raw(3.0F) + Raw(3.0F) + Raw(3.0F) + Raw(6.0F) + Raw(7) + Raw(4) +
                                "wiki");
}

}  // namespace
}  // namespace assay
