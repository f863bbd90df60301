#include <filesystem>

#include "base/json.h"
#include "gguf/reader.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::HasSubstr;

class QuantizeTool : public testing::Test {
 protected:
  static ToolResult Quantize(const std::vector<std::string>& arguments) {
    return RunTool("gguf-quantize", arguments);
  }

  static void ExpectRefusal(const std::vector<std::string>& arguments, const std::string& cause,
                            int exit_code = 2) {
    const ToolResult result = Quantize(arguments);
    EXPECT_EQ(result.exit_code, exit_code) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }

  const TempDir dir_;
  const std::string checkpoint_ = FixturePath("tiny-llama");
  const std::string out_ = dir_.Path("out.gguf");
};

TEST_F(QuantizeTool, GivesTheSameFileFromACheckpointAndFromItsConversion) {
  const ToolResult direct = Quantize({checkpoint_, out_, "hybrid", "3"});
  ASSERT_EQ(direct.exit_code, 0) << direct;
  EXPECT_THAT(direct.out, HasSubstr("bits per weight"));
  EXPECT_THAT(direct.out, testing::ContainsRegex("Assay +yes"));
  EXPECT_THAT(direct.err, HasSubstr("encoding on cpu"));

  const std::string converted = dir_.Path("bf16.gguf");
  ASSERT_EQ(RunTool("gguf-convert", {checkpoint_, converted}).exit_code, 0);
  const ToolResult second = Quantize({converted, "HYBRID", "--device=scalar", "--max-memory=64K"});
  ASSERT_EQ(second.exit_code, 0) << second;
  EXPECT_TRUE(Contents(dir_.Path("ggml-model-hybrid.gguf")) == Contents(out_));
}

TEST_F(QuantizeTool, DryRunForetellsTheFileAndWritesNothing) {
  const std::string recipe = dir_.Write("r.toml", "\n[[rule]]\ntype = 'Q8_0'\nlayers = -1\n");
  std::vector<std::string> arguments = {checkpoint_, out_, "Q2_K", "--recipe", recipe, "--dry-run"};
  EXPECT_THAT(Quantize(arguments).out,
              testing::ContainsRegex("blk.2.ffn_up.weight.*Q8_0 +8.50.*recipe line 2"));
  arguments.emplace_back("--json");
  const Json plan = Json::parse(Quantize(arguments).out);
  EXPECT_FALSE(Exists(out_));
  EXPECT_EQ(plan["engines"][1], Json({{"name", "llama.cpp"}, {"runs", true}, {"reason", nullptr}}));
  EXPECT_EQ(plan["engines"][2]["reason"], "it runs only DeepSeek V4 Flash");

  std::erase(arguments, "--dry-run");
  EXPECT_THAT(Json::parse(Quantize(arguments).out)["device"].get<std::string>(), HasSubstr("cpu"));
  EXPECT_EQ(plan["file_bytes"], std::filesystem::file_size(out_));
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
  ASSERT_EQ(plan["tensors"].size(), file->tensors().size());
  for (size_t i = 0; i < file->tensors().size(); ++i) {
    EXPECT_EQ(plan["tensors"][i]["name"], file->tensors()[i].name);
    EXPECT_EQ(plan["tensors"][i]["type"], TypeName(file->tensors()[i].type));
  }
}

TEST_F(QuantizeTool, ReplacesAnOutputOnlyWithForceAndNeverAnInput) {
  ASSERT_EQ(Quantize({checkpoint_, out_, "Q8_0"}).exit_code, 0);
  const std::string fast = Contents(out_);
  const std::string recipe = dir_.Write("r.toml", "preset = 'Q8_0'");
  ExpectRefusal({checkpoint_, out_, "Q2_K"}, "--force");
  ExpectRefusal({out_, out_, "Q8_0", "--force"}, "is an input");
  ExpectRefusal({checkpoint_, recipe, "--recipe", recipe, "--force"}, "is an input");
  ExpectRefusal({out_, "Q2_K"}, "--allow-requantize");
  EXPECT_TRUE(Contents(out_) == fast);

  EXPECT_EQ(Quantize({out_, "Q2_K", "--allow-requantize"}).exit_code, 0);
  EXPECT_EQ(Quantize({checkpoint_, out_, "Q8_0", "--force", "--effort=balanced"}).exit_code, 0);
  EXPECT_FALSE(Contents(out_) == fast);
}

TEST_F(QuantizeTool, ReadsType107AsAsked) {
  MemorySource model;
  // Every code is 3, and the scale bytes are 1 and 0.5.
  const uint8_t block[] = {255, 255, 255, 255, 255, 255, 255, 255, 0x40, 0x38};
  std::vector<uint8_t> blocks(block, block + 10);
  blocks.insert(blocks.end(), block, block + 10);
  model.Add({"output.weight", TensorType::kQ2_0_ROCM, {32, 2}}, std::as_bytes(std::span(blocks)));
  ASSERT_OK(WriteGguf(model, dir_.Path("in.gguf")));
  for (const auto& [reading, first] : {std::pair{"signed", 2.0F}, {"affine", 2.5F}}) {
    const ToolResult result = Quantize({dir_.Path("in.gguf"), out_, "F32", "--force",
                                        "--allow-requantize", "--type-107", reading});
    ASSERT_EQ(result.exit_code, 0) << result;
    std::vector<float> row(32);
    ASSERT_OK((*GgufReader::Open(out_))->ReadRows(0, 0, std::as_writable_bytes(std::span(row))));
    EXPECT_EQ(row[0], first);
  }
}

TEST_F(QuantizeTool, NamesTheCauseOfBadUsage) {
  const std::string recipe = dir_.Write("r.toml", "preset = 'Q8_0'");
  ExpectRefusal({checkpoint_, out_}, "give --target-size, --target-bpw, --recipe, or a preset");
  ExpectRefusal({checkpoint_, out_, "Q2_K", "--recipe", recipe}, "command line names Q2_K");
  ExpectRefusal({dir_.Path("missing.gguf"), out_, "Q2_K"}, "missing.gguf");
  ExpectRefusal({checkpoint_, out_, "Q2_K", "--max-memory=1K"}, "of memory");
  ExpectRefusal({checkpoint_, out_, "Q2_K", "--device=cuda:99"}, "gguf-quantize", 3);
  EXPECT_FALSE(Exists(out_));
}

}  // namespace
}  // namespace assay
