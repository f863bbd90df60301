#include "edit/edit_plan.h"
#include "gguf/header_parser.h"
#include "gguf/imatrix.h"
#include "gguf/serialize.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/gguf/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

std::string FileBytes(const ModelSource& model, bool big_endian = false) {
  const TempDir dir;
  EXPECT_OK(WriteGguf(model, dir.Path("little")));
  const auto little = GgufReader::Open(dir.Path("little")).value();
  EditPlan plan = PlanCopy(*little);
  plan.big_endian = big_endian;
  EXPECT_OK(WriteEdit(plan, dir.Path("out"), {}));
  return Contents(dir.Path("out"));
}

// Whatever opens can be read, and copied without a change.
absl::Status OpenAndCopy(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const auto model, GgufReader::Open(path));
  const TempDir dir;
  EXPECT_OK(WriteEdit(PlanCopy(*model), dir.Path("copy"), {}));
  ASSAY_ASSIGN_OR_RETURN(const auto copy, GgufReader::Open(dir.Path("copy")));
  const std::vector<int64_t> offsets(model->tensors().size());
  EXPECT_EQ(SerializeHeader(copy->metadata(), copy->tensors(), offsets),
            SerializeHeader(model->metadata(), model->tensors(), offsets));
  for (size_t i = 0; i < model->tensors().size(); ++i) {
    if (FindType(model->tensors()[i].type) == nullptr) continue;
    EXPECT_TRUE(std::ranges::equal(copy->TensorBytes(i).value(), ReadTensor(*model, i)));
  }
  return absl::OkStatus();
}

TEST(Fuzz, GgufFiles) {
  Random random = FuzzRandom();
  std::vector<std::string> samples;
  while (samples.size() < 12) {
    std::string bytes = FileBytes(RandomContainer(random), samples.size() % 4 == 0);
    if (bytes.size() < 2500) samples.push_back(std::move(bytes));
  }
  const TempDir dir;
  Fuzz(samples, MutateBinary, 600, [&](absl::string_view input) {
    ASSAY_RETURN_IF_ERROR(ParseHeader(input).status());
    return OpenAndCopy(Rewrite(dir, "model.gguf", input));
  });
}

TEST(Fuzz, PartsOfASet) {
  MemorySource source;
  for (const char* name : {"a", "b", "c"}) source.AddF32(name, {1}, std::vector<float>{1});
  const TempDir dir;
  const auto model = GgufReader::Open(dir.Write("whole", FileBytes(source))).value();
  EditPlan plan = PlanCopy(*model);
  plan.part_tensors = {1, 2};
  ASSERT_OK(WriteEdit(plan, dir.Path("m"), {}));
  for (const char* name : {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"}) {
    const std::string whole = Contents(dir.Path(name));
    Fuzz({whole}, MutateBinary, 150,
         [&](absl::string_view input) { return OpenAndCopy(Rewrite(dir, name, input)); });
    dir.Write(name, whole);
  }
}

absl::Status CheckImatrix(const absl::StatusOr<Imatrix>& imatrix) {
  ASSAY_RETURN_IF_ERROR(imatrix.status());
  EXPECT_FALSE(imatrix->entries.empty());
  for (const auto& [name, entry] : imatrix->entries) {
    EXPECT_TRUE(!entry.sums.empty() && !entry.counts.empty() &&
                entry.sums.size() % entry.counts.size() == 0);
  }
  return absl::OkStatus();
}

TEST(Fuzz, Imatrices) {
  MemorySource source;
  source.mutable_metadata().Set("general.type", "imatrix");
  source.mutable_metadata().Set("imatrix.datasets", std::vector<std::string>{"text"});
  source.mutable_metadata().Set("imatrix.chunk_count", uint32_t{3});
  source.AddF32("w.in_sum2", {3, 2}, std::vector<float>(6, 1));
  source.AddF32("w.counts", {1, 2}, std::vector<float>(2, 1));
  const TempDir dir;
  Fuzz({FileBytes(source)}, MutateBinary, 300, [&](absl::string_view input) {
    return CheckImatrix(ReadImatrix(Rewrite(dir, "imatrix", input)));
  });

  const auto number = [](char value) { return value + std::string(3, '\0'); };
  const std::string entry = number(3) + number(2) + "12345678";
  const std::string legacy =
      number(2) + number(1) + "a" + entry + number(1) + "b" + entry + number(3) + number(1) + "t";
  Fuzz({legacy}, MutateBinary, 1000,
       [](absl::string_view input) { return CheckImatrix(ParseLegacyImatrix(input)); });
}

}  // namespace
}  // namespace assay
