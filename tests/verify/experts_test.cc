// gguf-verify's options for models with experts.

#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "kernels/device.h"
#include "kernels/scalar/scalar_backend.h"
#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"
#include "verify/built_in_suite.h"
#include "verify/golden.h"

namespace assay {
namespace {

using Arguments = std::vector<std::string>;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Experts : public testing::Test {
 protected:
  void Make(const std::string& kind, const RandomSizes& sizes = {.width = 64, .hidden = 32}) const {
    ASSERT_OK(RandomModel(kind, sizes, 1).Save(model_));
  }

  ToolResult Run(const std::string& command, Arguments arguments, int exit_code = 0,
                 const std::string& device = "cpu") const {
    arguments.insert(arguments.begin(), {command, model_, "--device", device});
    ToolResult result = RunTool("gguf-verify", arguments);
    EXPECT_EQ(result.exit_code, exit_code) << result;
    return result;
  }

  Golden Record(Arguments options) const {
    const std::string suite = dir_.Write("suite.toml", "[[case]]\ntokens = [5, 6, 7, 8, 9]");
    options.insert(options.end(), {golden_, "--suite", suite, "--force"});
    Run("record", options);
    return ReadGolden(golden_).value();
  }

  Json Bench(Arguments options, const std::string& device = "cpu") const {
    options.insert(options.end(),
                   {"--ctx-start", "40", "--gen-tokens", "4", "--bandwidth", "1G", "--json"});
    return Json::parse(Run("bench", options, 0, device).out);
  }

  const TempDir dir_;
  const std::string model_ = dir_.Path("model.gguf");
  const std::string golden_ = dir_.Path("golden.json");
};

TEST_F(Experts, OwnersAreReportedAndChangeNoGolden) {
  Make("qwen3moe");
  const Golden whole = Record({});
  EXPECT_EQ(Record({"--expert-owner", "scalar", "--expert-owner", "cpu"}), whole);
  EXPECT_THAT(
      Run("run", {"--expert-owner", "CPU=0-2", "--expert-owner", "scalar=3-7", golden_}).err,
      AllOf(HasSubstr(") holds experts 0-2"), HasSubstr("scalar holds experts 3-7"),
            HasSubstr("scalar, with experts 3-7, ran ")));
  EXPECT_THAT(Run("run", {golden_}).err, Not(HasSubstr("experts")));
}

TEST_F(Experts, GivenRatesSetTheShares) {
  Make("deepseek4", {.width = 64, .hidden = 32, .slots = 6});
  const Json owners =
      Bench({"--expert-owner", "cpu", "--expert-owner", "scalar", "--expert-rates", "8.8, 2"})
          .at("expert_owners");
  ASSERT_EQ(owners.size(), 2);
  EXPECT_EQ(owners[0].at("last"), 7);
  EXPECT_DOUBLE_EQ(owners[0].at("rates").at("prefill"), 4.4);
  EXPECT_DOUBLE_EQ(owners[0].at("routes_per_token"), 5);
  EXPECT_DOUBLE_EQ(owners[1].at("route_share"), 1.0 / 6);
}

TEST_F(Experts, RunOnOwnersWith_cuda) {
  if (const auto gpu = OpenDevice("cuda"); !gpu.ok()) GTEST_SKIP() << gpu.status().message();
  Make("deepseek4", {});
  Record({});
  for (const char* other : {"cpu", "cuda", "cpu=5-7", "cuda=0-3"}) {
    EXPECT_THAT(
        Run("run", {golden_, "--expert-owner", "cuda", "--expert-owner", other}, 0, "cuda").err,
        HasSubstr(" of the routes"));
  }
  const Json measured = Json::parse(Run("bench", {"--depths", "4", "--json"}, 0, "cuda").out);
  EXPECT_GT(measured.at("bandwidth"), 0);
  const Json whole = Bench({}, "cuda");
  EXPECT_EQ(whole.at("expert_owners").size(), 1);
  EXPECT_EQ(whole.at("rows")[0].at("gen_bus_bytes_per_token"), 20);
}

TEST_F(Experts, BadOwnersAreRefused) {
  Make("mixtral");
  const auto error = [&](const Arguments& owners, const std::string& rates = "", int code = 2) {
    Arguments arguments = {golden_};
    for (const auto& owner : owners) arguments.insert(arguments.end(), {"--expert-owner", owner});
    if (!rates.empty()) arguments.insert(arguments.end(), {"--expert-rates", rates});
    return Run("record", arguments, code).err;
  };
  EXPECT_THAT(error({"tpu"}), HasSubstr("unknown device 'tpu'"));
  for (const char* owner : {"cpu=", "cpu=4", "cpu=5-2", "cpu=-1-3", "cpu=0-2147483647"}) {
    EXPECT_THAT(error({owner}), HasSubstr("not a range of experts"));
  }
  EXPECT_THAT(error({"cpu=0-8"}), HasSubstr("the model has only 0-7"));
  EXPECT_THAT(error({"cpu=0-3", "scalar=5-7"}), HasSubstr("expert 4 of 0-7 has no owner"));
  EXPECT_THAT(error({"cpu", "scalar"}, "4.4"), HasSubstr("it has 1 for 2"));
  for (const char* rates : {"1,0", "1,-2", "1,nan", "1,inf", "1,fast", "1,"}) {
    EXPECT_THAT(error({"cpu", "scalar"}, rates), HasSubstr("not a number above zero"));
  }
  error({"cpu", "cuda:99"}, "", 3);
  Make("llama");
  EXPECT_THAT(error({"cpu"}), HasSubstr("no routed experts"));
  EXPECT_FALSE(Exists(golden_));
}

TEST_F(Experts, AGoldenRecordsTheSimulationAndRunAppliesIt) {
  Make("deepseek4");
  const Golden plain = Record({});
  const Golden simulated = Record({"--simulate-fp8-fp4"});
  EXPECT_FALSE(plain.options.simulate_low_precision);
  EXPECT_TRUE(simulated.options.simulate_low_precision);
  EXPECT_NE(plain.cases, simulated.cases);
  Run("run", {golden_});
  dir_.Write("golden.json",
             absl::StrReplaceAll(Contents(golden_), {{"fp4\": true", "fp4\": false"}}));
  Run("run", {golden_}, 1);

  Make("qwen3moe");
  EXPECT_THAT(Run("bench", {"--simulate-fp8-fp4", "--bandwidth", "1G"}, 2).err,
              HasSubstr("this model is qwen3moe"));
}

TEST_F(Experts, AGoldenRecordsTheReadingOfType107AndRunAppliesIt) {
  Make("mixtral", {.width = 64, .hidden = 32, .routed_type = TensorType::kQ2_0_ROCM});
  std::vector<GoldenCase> before;
  for (const char* reading : {"signed", "plain", "affine"}) {
    const Golden golden = Record({"--type-107", reading});
    EXPECT_EQ(golden.options.type_107, reading);
    EXPECT_NE(std::exchange(before, golden.cases), golden.cases);
    Run("run", {golden_});
  }
  EXPECT_EQ(Record({}).options.type_107, "signed");
}

TEST_F(Experts, TheBuiltInSuiteGoesPastTheIndexerAndTheRings) {
  const auto longest_prompt = [&](const std::string& kind, int window, int context) {
    Make(kind, {.width = 32,
                .hidden = 32,
                .context = context,
                .experts = 2,
                .slots = 1,
                .window = window,
                .head_size = 32,
                .top_k = 512});
    ThreadPool pool(1);
    scalar::ScalarBackend backend(pool);
    const auto file = GgufReader::Open(model_).value();
    return BuiltInSuite(*Model::Load(*file, backend).value(), nullptr)->cases.back().prompt.size();
  };
  EXPECT_EQ(longest_prompt("deepseek4", 128, 1 << 20), 2052 + 513);
  EXPECT_EQ(longest_prompt("gemma4", 512, 1 << 17), 512 + 2048 + 384);
  EXPECT_EQ(longest_prompt("gemma4", 512, 2304), 2304 - 15);
  EXPECT_EQ(longest_prompt("qwen3moe", 0, 1 << 15), 2022);
}

TEST_F(Experts, BenchCountsOnlyTheExpertsThatTheDeviceRuns) {
  Make("qwen3moe");
  const auto bytes = [&](const Arguments& options) -> int64_t {
    return Bench(options).at("rows")[0].at("gen_read_bytes_per_token");
  };
  const int64_t half = bytes({"--expert-owner", "cpu=0-3", "--expert-owner", "scalar=4-7"});
  EXPECT_LT(bytes({"--expert-owner", "scalar"}), half);
  EXPECT_LT(half, bytes({}));
}

TEST_F(Experts, BenchReportsTheBytesThatCrossTheBus) {
  for (const int vocabulary : {301, 3010}) {
    Make("gemma4", {.width = 64, .hidden = 32, .vocabulary = vocabulary});
    const Json row = Bench({}).at("rows")[0];
    EXPECT_EQ(row.at("gen_bus_bytes_per_token"), 20);
    EXPECT_DOUBLE_EQ(row.at("prefill_bus_bytes_per_token"), 4 + 16.0 / 40);
  }
  Make("qwen3moe");
  EXPECT_GT(Bench({"--expert-owner", "scalar"}).at("rows")[0].at("gen_bus_bytes_per_token"),
            2 * (1 + 3) * 64 * sizeof(float));
}

}  // namespace
}  // namespace assay
