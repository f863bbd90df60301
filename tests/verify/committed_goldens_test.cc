// The goldens in fixtures/ were recorded on one CPU. They must hold on every device and build.

#include <gmock/gmock.h>

#include "kernels/device.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"

namespace assay {
namespace {

class CommittedGoldens : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const absl::StatusOr<Device> device = OpenDevice(GetParam());
    if (!device.ok()) GTEST_SKIP() << device.status().message();
  }

  static void ExpectPass(const std::string& model, const std::string& name,
                         const std::string& batch) {
    const std::string golden = FixturePath("goldens/" + name + ".json");
    const ToolResult result =
        RunTool("gguf-verify", {"run", model, golden, "--device", GetParam(), "--batch", batch});
    EXPECT_EQ(result.exit_code, 0) << result;
    EXPECT_THAT(result.out, testing::HasSubstr("prompt-2022"));
  }
};
INSTANTIATE_TEST_SUITE_P(, CommittedGoldens, testing::Values("scalar", "cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(CommittedGoldens, HoldForTheHybrid) {
  ExpectPass(FixturePath("goldens/hybrid.gguf"), "hybrid", "2048");
}

TEST_P(CommittedGoldens, HoldForAMixOfTypes) {
  ExpectPass(FixturePath("goldens/mixed.gguf"), "mixed", "127");
}

TEST_P(CommittedGoldens, HoldForExpertsInAHybrid) {
  ExpectPass(FixturePath("goldens/moe-hybrid.gguf"), "moe-hybrid", "2048");
}

TEST_P(CommittedGoldens, HoldForExpertsOfTypes105And106) {
  ExpectPass(FixturePath("goldens/moe-mix.gguf"), "moe-mix", "127");
}

TEST_P(CommittedGoldens, HoldForDeepSeek4) {
  ExpectPass(FixturePath("goldens/deepseek4.gguf"), "deepseek4", "2048");
}

TEST_P(CommittedGoldens, HoldForDeepSeek4WithItsSimulation) {
  ExpectPass(FixturePath("goldens/deepseek4.gguf"), "deepseek4-simulated", "127");
}

TEST_P(CommittedGoldens, HoldForGemma4) {
  ExpectPass(FixturePath("goldens/gemma4.gguf"), "gemma4", "500");
}

TEST_P(CommittedGoldens, HoldForTheCheckpointOnceConverted) {
  const TempDir dir;
  const std::string model = dir.Path("model.gguf");
  ASSERT_EQ(RunTool("gguf-convert", {FixturePath("tiny-llama"), model}).exit_code, 0);
  ExpectPass(model, "bf16", "500");
}

}  // namespace
}  // namespace assay
