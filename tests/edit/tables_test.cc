// Codebooks follow their tensors through every tool that moves tensors.

#include <filesystem>

#include "edit/edit_plan.h"
#include "gguf/reader.h"
#include "gguf/split.h"
#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/mix_model.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Tables : public testing::Test {
 protected:
  static void Run(const std::vector<std::string>& words, const char* tool = "gguf-edit") {
    const ToolResult result = RunTool(tool, words);
    EXPECT_EQ(result.exit_code, 0) << result;
  }

  static std::string Refusal(const std::vector<std::string>& words) {
    const ToolResult result = RunTool("gguf-edit", words);
    EXPECT_EQ(result.exit_code, 2) << result;
    return result.err;
  }

  void ExpectTheModelIn(const std::string& path) const {
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(path));
    ExpectSameTensors(model_, *file);
  }

  const TempDir dir_;
  const MemorySource model_ = RandomMixModel(1);
  const std::string in_ = Saved(model_, dir_.Path("in.gguf"));
  const std::string loose_ = SavedWithLooseTables(model_, dir_.Path("loose.gguf"));
  const std::string out_ = dir_.Path("out.gguf");
};

TEST_F(Tables, EachPartOpensAloneAndKeepsToItsSize) {
  for (const uintmax_t limit : {2900, 3300, 4000, 5100, 7000}) {
    const TempDir parts;
    Run({"split", loose_, parts.Path("m"), "--max-size", std::to_string(limit)});
    for (const std::string& name : parts.List()) {
      EXPECT_LE(std::filesystem::file_size(parts.Path(name)), limit);
      ASSERT_OK_AND_ASSIGN(const auto part, GgufReader::OpenPart(parts.Path(name)));
      ExpectSameTensors(*part, model_);
    }
    Run({"merge", parts.Path(parts.List().back()), out_, "--force"});
    EXPECT_TRUE(Contents(out_) == Contents(in_));
  }
}

// As llama-gguf-split leaves it.
TEST_F(Tables, ASetMayHaveThemInItsFirstPartAlone) {
  Run({"split", in_, dir_.Path("m"), "--max-tensors", "8"});
  const std::string second = dir_.Path("m-00002-of-00002.gguf");
  ASSERT_OK_AND_ASSIGN(const auto part, GgufReader::OpenPart(second));
  EditPlan plan = PlanCopy(*part);
  plan.metadata = PartMetadata({}, ReadSplitInfo(part->metadata()).value());
  plan.keep_tables = true;
  ASSERT_OK(WriteEdit(plan, second, {.force = true}));
  EXPECT_ERROR(GgufReader::OpenPart(second), "no tables of its own");
  ExpectTheModelIn(second);

  Run({"set", "--in-place", second, "general.name=" + std::string(900, 'x')});
  ExpectTheModelIn(second);
}

TEST_F(Tables, ASpliceBringsTheDonorsCodebooks) {
  const MemorySource donor = RandomMixModel(2);
  Run({"splice", in_, SavedWithLooseTables(donor, dir_.Path("donor.gguf")), out_, "--layers", "1"});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
  for (size_t i = 0; i < file->tensors().size(); ++i) {
    const MemorySource& source = file->tensors()[i].name.starts_with("blk.1.") ? donor : model_;
    EXPECT_TRUE(file->tensors()[i].codebooks == source.tensors()[i].codebooks) << i;
    EXPECT_TRUE(ReadTensor(*file, i) == ReadTensor(source, i)) << i;
  }
}

TEST_F(Tables, ASpliceDropsATableThatNoTensorNeeds) {
  const MemorySource uniform = Changed(model_, [](TensorInfo& tensor) {
    if (tensor.type == TensorType::kQ3_1_MIX)
      tensor = {tensor.name, TensorType::kQ3_0_ROCM, tensor.shape};
  });
  Run({"splice", in_, Saved(uniform, dir_.Path("donor.gguf")), out_, "--role", "ffn_down_exps"});
  EXPECT_FALSE(GgufReader::Open(out_).value()->metadata().Has("deepseek4.p4mix.sidecar"));
}

TEST_F(Tables, TheyAreTheSameInBothByteOrders) {
  Run({"endian", loose_, dir_.Path("big.gguf"), "big"});
  ExpectTheModelIn(dir_.Path("big.gguf"));
  Run({"endian", dir_.Path("big.gguf"), out_, "little"});
  EXPECT_TRUE(Contents(out_) == Contents(in_));
}

TEST_F(Tables, NoEditOfKeysPartsThemFromTheirTensors) {
  for (const std::string& path : {in_, loose_}) {
    EXPECT_THAT(Refusal({"set", path, out_, "deepseek4.p4mix.sidecar=u8[]:[1]"}),
                HasSubstr("codebooks"));
    EXPECT_THAT(Refusal({"set", path, out_, "deepseek4.block_count=2"}), HasSubstr("2 layers"));
    EXPECT_THAT(Refusal({"set", "--in-place", path, "deepseek4.block_count=2"}),
                HasSubstr("give an output"));
    EXPECT_THAT(Refusal({"remove", "--in-place", path, "general.architecture"}),
                HasSubstr("give an output"));
    for (const std::string name : {"mox", "a name that moves the tensors, because it is long"}) {
      Run({"set", "--in-place", path, "general.name=" + name});
      ExpectTheModelIn(path);
    }
  }
  EXPECT_THAT(Refusal({"remove", "--in-place", in_, "*.sidecar"}), HasSubstr("codebooks"));
  Run({"set", in_, out_, "general.architecture=other", "--remove", "deepseek4.*"});
  ExpectTheModelIn(out_);
}

TEST_F(Tables, ALooseOneIsAnInputAndALostOneAnError) {
  const std::string table = loose_ + ".gumix.bin";
  const std::string before = Contents(table);
  Refusal({"merge", loose_, table, "--force"});
  EXPECT_EQ(Contents(table), before);
  std::filesystem::remove(table);
  EXPECT_THAT(Refusal({"merge", loose_, out_}), HasSubstr("no file " + table));
  EXPECT_FALSE(Exists(out_));
}

TEST_F(Tables, PruningRenumbersThem) {
  Run({loose_, out_, "COPY", "--prune-layers", "0"}, "gguf-quantize");
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
  EXPECT_EQ(file->tensors().size(), model_.tensors().size() / 3 * 2);
  ExpectSameTensors(Changed(*file, [](TensorInfo& tensor) { ++tensor.name[4]; }), model_);
}

}  // namespace
}  // namespace assay
