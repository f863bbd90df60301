#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <limits>

#include "convert/open_model.h"
#include "tests/convert/test_checkpoint.h"
#include "tests/support/memory_source.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using ::testing::HasSubstr;

TEST(GgufConvert, WritesWhatTheCheckpointReadsAsWhereverItLies) {
  const TempDir dir;
  std::filesystem::copy(FixturePath("tiny-llama"), dir.Path("copy"));
  ASSERT_EQ(RunTool("gguf-convert", {FixturePath("tiny-llama"), dir.Path("a")}).exit_code, 0);
  ASSERT_EQ(RunTool("gguf-convert", {dir.Path("copy"), dir.Path("b"), "--threads=1"}).exit_code, 0);
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, OpenModel(dir.Path("copy")));
  ASSERT_OK(WriteGguf(*checkpoint, dir.Path("c")));
  EXPECT_TRUE(Contents(dir.Path("a")) == Contents(dir.Path("b")));
  EXPECT_TRUE(Contents(dir.Path("a")) == Contents(dir.Path("c")));
}

TEST(GgufConvert, ChangesTheTypeOfMatricesOnly) {
  const TestCheckpoint folder;
  ASSERT_EQ(RunTool("gguf-convert", {folder.path(), folder.Path("a"), "--type=F16"}).exit_code, 0);
  ASSERT_OK_AND_ASSIGN(const auto model, OpenModel(folder.Path("a")));
  EXPECT_EQ(model->metadata().GetInt("general.file_type").value(), 1);
  for (const TensorInfo& tensor : model->tensors()) {
    EXPECT_EQ(tensor.type, tensor.shape.size() == 1 ? TensorType::kF32 : TensorType::kF16);
  }
}

TEST(GgufConvert, RefusesAWeightThatItsTypeCannotHold) {
  const TestCheckpoint folder;
  const auto convert = [&](float weight, const std::string& type) {
    TestTensors tensors = LlamaTensors();
    tensors["lm_head.weight"].bytes.assign(reinterpret_cast<const char*>(&weight), sizeof(weight));
    folder.SetTensors(tensors);
    return RunTool("gguf-convert", {folder.path(), folder.Path("a"), "--type", type}).err;
  };
  EXPECT_THAT(convert(1e5F, "f16"), HasSubstr("output.weight"));
  EXPECT_THAT(convert(std::numeric_limits<float>::quiet_NaN(), "f32"), HasSubstr("output.weight"));
  EXPECT_FALSE(Exists(folder.Path("a")));
}

TEST(GgufConvert, ReplacesAnOutputOnlyByForceAndAnInputNever) {
  const TestCheckpoint folder;
  const std::string out = folder.Write("out.gguf", "old");
  EXPECT_EQ(RunTool("gguf-convert", {folder.path(), out}).exit_code, 2);
  EXPECT_EQ(Contents(out), "old");
  EXPECT_EQ(RunTool("gguf-convert", {folder.path(), out, "--force"}).exit_code, 0);
  EXPECT_TRUE(Contents(out).starts_with("GGUF"));
  const std::string config = folder.Path("config.json");
  EXPECT_EQ(RunTool("gguf-convert", {folder.path(), config, "--force"}).exit_code, 2);
  EXPECT_EQ(Contents(config), LlamaConfig());
}

TEST(GgufConvert, SaysWhatACheckpointIs) {
  const TempDir dir;
  EXPECT_THAT(RunTool("gguf-convert", {"owner/name", dir.Path("a")}).err, HasSubstr("hf:owner"));
  EXPECT_THAT(RunTool("gguf-convert", {dir.path(), dir.Path("a")}).err,
              HasSubstr("no config.json"));
  EXPECT_TRUE(dir.List().empty());
}

}  // namespace
}  // namespace assay
