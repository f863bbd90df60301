#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "kernels/blocks/block_types.h"
#include "kernels/device.h"
#include "kernels/encode/encoded_blocks.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Selftest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, Selftest, testing::Values("scalar", "cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

// On the scalar back end, this is the proof that the stored hashes are the definition's.
TEST_P(Selftest, GivesTheStoredHashesForEveryType) {
  const absl::StatusOr<Device> device = OpenDevice(GetParam());
  if (!device.ok()) GTEST_SKIP() << device.status().message();
  const ToolResult result = RunTool("gguf-verify", {"selftest", "--device", GetParam(), "--json"});
  ASSERT_EQ(result.exit_code, 0) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr(device->name), HasSubstr("\"cuda_architectures\"")));
  EXPECT_EQ(result.out.find("\"compiled_from_ptx\"") != std::string::npos,
            device->kind == Device::Kind::kCuda);
  for (const TensorType type : ProductBlocks::kTypes) {
    EXPECT_THAT(result.out, HasSubstr(absl::StrCat("\"Project/", TypeName(type))));
  }
  for (const TensorType type : EncodedBlocks::kTypes) {
    EXPECT_THAT(result.out, HasSubstr(absl::StrCat("\"Encode/", TypeName(type))));
  }
}

TEST(SelftestCommand, RunsOnlyTheGroupsAskedForAndLeavesNothingBehind) {
  const TempDir scratch;
  const ToolResult result =
      RunTool("gguf-verify", {"selftest", "--device", "cpu", "--only", "model/GPT"},
              {"TMPDIR=" + scratch.path()});
  EXPECT_EQ(result.exit_code, 0) << result;
  EXPECT_THAT(result.out,
              AllOf(HasSubstr("CUDA architectures"), HasSubstr("ok    Model (11 cases)"),
                    testing::Not(HasSubstr("Project"))));
  EXPECT_THAT(scratch.List(), testing::IsEmpty());
}

TEST(SelftestCommand, NeverPassesWithoutTesting) {
  const auto expect = [](const ToolResult& result, int exit_code, const char* message) {
    EXPECT_EQ(result.exit_code, exit_code) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
  };
  expect(RunTool("gguf-verify", {"selftest", "--device", "cpu", "--only", "x"}), 2, "no group");
  expect(RunTool("gguf-verify", {"selftest", "--simd", "MMX"}), 3, "no instruction set 'MMX'");
  expect(RunTool("gguf-verify", {"selftest", "--device", "cpu"}, {"TMPDIR=/dev/null"}), 2,
         "TMPDIR");
}

}  // namespace
}  // namespace assay
