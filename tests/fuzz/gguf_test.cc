#include "edit/edit_plan.h"
#include "gguf/header_parser.h"
#include "gguf/imatrix.h"
#include "gguf/mix_table_format.h"
#include "gguf/serialize.h"
#include "kernels/decode.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/gguf/random_model.h"
#include "tests/support/files.h"
#include "tests/support/mix_model.h"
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

// A table that is accepted gives each tensor all of its codebooks, and they survive a rewrite.
absl::Status ParseAndRewrite(const MemorySource& model, MixTable table, absl::string_view bytes) {
  const MixScope scope = MixScope::Of(model.metadata());
  const auto find = [&](const std::string& name) -> const TensorInfo* {
    const auto found = std::ranges::find(model.tensors(), name, &TensorInfo::name);
    return found == model.tensors().end() ? nullptr : &*found;
  };
  ASSAY_ASSIGN_OR_RETURN(const CodebooksByTensor parsed, ParseMixTable(table, bytes, scope, find));
  for (const auto& [name, codebooks] : parsed) {
    TensorInfo tensor = *find(name);
    tensor.codebooks = codebooks;
    EXPECT_EQ(std::ssize(codebooks), CountCodebooks(tensor));
    const std::vector<uint8_t> again =
        SerializeMixTable(table, std::array{&std::as_const(tensor)}, scope).value();
    EXPECT_TRUE(ParseMixTable(table, std::string(again.begin(), again.end()), scope, find)
                    .value()
                    .at(name) == codebooks);
  }
  return absl::OkStatus();
}

TEST(Fuzz, TablesOfCodebooks) {
  Random random = FuzzRandom();
  for (const MixTable table : kMixTables) {
    MemorySource model =
        RandomMixModel(random.Bits(), table == MixTable::kDmix2 ? "llama" : "deepseek4");
    if (table == MixTable::kDmix2) {
      AddRandomBlocks({"a", TensorType::kQ2_1_MIX, {128, 1}}, random, model);
      AddRandomBlocks({"b", TensorType::kQ3_1_MIX, {128, 2}}, random, model);
    }
    const Metadata keys = FileMetadata(model.metadata(), model.tensors(), std::nullopt).value();
    const Value& value = *keys.Find(MixTableKey("deepseek4", table));
    const auto& bytes = std::get<std::vector<uint8_t>>(std::get<Array>(value).items);
    Fuzz({std::string(bytes.begin(), bytes.end())}, MutateBinary, 1000,
         [&](absl::string_view input) { return ParseAndRewrite(model, table, input); });
  }
}

TEST(Fuzz, FilesWithCodebooks) {
  const TempDir dir;
  Fuzz({FileBytes(RandomMixModel(FuzzRandom().Bits(), "deepseek4", 1))}, MutateBinary, 400,
       [&](absl::string_view input) -> absl::Status {
         const std::string path = Rewrite(dir, "model.gguf", input);
         ASSAY_ASSIGN_OR_RETURN(const auto model,
                                GgufReader::Open(path, {.allow_table_faults = true}));
         for (size_t i = 0; i < model->tensors().size(); ++i) {
           const TensorInfo& tensor = model->tensors()[i];
           if (!IsMix(tensor.type)) continue;
           EXPECT_EQ(CanDecode(tensor), model->index().TableFault(i).ok());
           if (!CanDecode(tensor)) continue;
           std::vector<float> values(tensor.elements());
           Decode(tensor, 0, model->TensorBytes(i).value().data(), values);
         }
         return absl::OkStatus();
       });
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
