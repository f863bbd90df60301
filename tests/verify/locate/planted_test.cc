// Each planted fault is caught by a golden and by the self-test, and is located.

#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "kernels/device.h"
#include "kernels/scalar/scalar_backend.h"
#include "runtime/context.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "verify/golden.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr char kSuite[] = R"(
[[case]]
name = "short"
prompt = "It is a truth universally acknowledged"
reply_length = 4

[[case]]
name = "long"
tokens = [%s]
reply_length = 4
)";

// Notes each token's experts.
class RouteSpy final : public scalar::ScalarBackend {
 public:
  using ScalarBackend::ScalarBackend;

  void Route(const RouteOp& op) override {
    ScalarBackend::Route(op);
    routes.assign(op.ids, op.ids + op.tokens * op.slots);
  }

  std::vector<int32_t> routes;
};

// Records with the shipped tool on the CPU, and checks with a faulty one.
class Planted : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const absl::StatusOr<Device> opened = OpenDevice(GetParam());
    if (!opened.ok()) GTEST_SKIP() << opened.status().message();
  }

  void Record(const std::string& planted, const std::string& fixture) {
    tool = "../tests/planted-" + planted;
    model = FixturePath("goldens/" + fixture + ".gguf");
    std::string ids;
    for (int i = 0; i < 140; ++i) absl::StrAppendFormat(&ids, "%d, ", 300 + i);
    const std::string suite = dir.Write("suite.toml", absl::StrFormat(kSuite, ids));
    const ToolResult recorded = RunTool(
        "gguf-verify", {"record", model, golden, "--suite", suite, "--trace", "--device", "cpu"});
    ASSERT_EQ(recorded.exit_code, 0) << recorded;
    dir.Write("untraced.json", Contents(golden));
  }

  ToolResult Run(const std::string& golden_name, std::vector<std::string> options = {}) const {
    options.insert(options.begin(), {"run", model, dir.Path(golden_name), "--device", device});
    return RunTool(tool, options);
  }

  // The one check that has a finding.
  Json Located(const std::string& golden_name, std::vector<std::string> options = {}) const {
    options.emplace_back("--json");
    const ToolResult result = Run(golden_name, options);
    EXPECT_EQ(result.exit_code, 1) << result;
    const Json report = Json::parse(result.out);
    for (const Json& check : report.at("checks")) {
      if (check.contains("location")) return check;
    }
    ADD_FAILURE() << "nothing was located\n" << result;
    return {};
  }

  // With the trace, and then by a replay.
  void ExpectLocated(const testing::Matcher<std::string>& name, const Json& expected,
                     const char* replayed_against,
                     const std::vector<std::string>& options = {}) const {
    for (const bool traced : {true, false}) {
      const Json check = Located(traced ? "golden.json" : "untraced.json", options);
      EXPECT_THAT(check.at("name").get<std::string>(), name);
      for (const auto& [key, value] : expected.items()) {
        EXPECT_EQ(check.at("location").at(key), value) << check.dump();
      }
      EXPECT_EQ(check.at("location").at("reference"), traced ? "trace" : replayed_against);
    }
  }

  std::string Selftest(const std::string& prefix, int exit_code = 1) const {
    const ToolResult result = RunTool(tool, {"selftest", "--device", device, "--only", prefix});
    EXPECT_EQ(result.exit_code, exit_code) << result;
    return result.out;
  }

  const TempDir dir;
  const std::string golden = dir.Path("golden.json");
  std::string device = GetParam();
  std::string tool, model;
};
INSTANTIATE_TEST_SUITE_P(, Planted, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

// The hybrid's queries are Q2_K, and its keys Q4_K.
TEST_P(Planted, AKernelThatIsWrongPast128Tokens) {
  Record("past_128", "hybrid");
  ExpectLocated(
      "long",
      {{"position", 128}, {"token", 428}, {"layer", 0}, {"operation", "Project attn_k (Q4_K)"}},
      "cpu+scalar");
  EXPECT_EQ(Run("golden.json", {"--batch", "128"}).exit_code, 0);
  EXPECT_THAT(Selftest("Project/Q4_"), AllOf(HasSubstr("Project/Q4_K: 1 of 22 cases differ"),
                                             HasSubstr("129 tokens"), Not(HasSubstr("Q4_0"))));
}

TEST_P(Planted, AChangedOrderOfAddition) {
  Record("reordered", "moe-hybrid");
  // Rounding may hide it from the first logits, so either case can be the first to fail.
  ExpectLocated(testing::_, {{"position", 0}, {"layer", 0}, {"operation", "SumRoutes"}}, "scalar");
  EXPECT_THAT(Selftest("SumRoutes"), HasSubstr("cases differ from the scalar back end"));
}

TEST_P(Planted, OneExpertWithTheTableOfAnother) {
  Record("swapped_table", "moe-mix");
  ThreadPool pool(1);
  RouteSpy spy(pool);
  const auto file = GgufReader::Open(model).value();
  const auto sound = Model::Load(*file, spy).value();
  const std::vector<GoldenCase> cases = ReadGolden(golden).value().cases;
  std::pair<ptrdiff_t, const GoldenCase*> first = {PTRDIFF_MAX, nullptr};
  for (const GoldenCase& recorded : cases) {
    const auto context = Context::Create(*sound, std::ssize(recorded.prompt)).value();
    ASSERT_TRUE(context->PredictEach(recorded.prompt, 0).ok());
    const auto route = std::ranges::find(spy.routes, 2);
    if (route != spy.routes.end()) first = std::min(first, {route - spy.routes.begin(), &recorded});
  }
  const auto [route, recorded] = first;
  ASSERT_NE(recorded, nullptr);

  const Json expected = {{"position", route / 2},
                         {"layer", 0},
                         {"operation", absl::StrCat("Project ffn_*_exps for route ", route % 2)},
                         {"expert", 2}};
  ExpectLocated(recorded->name, expected, "scalar");
  // Split experts reach the sum by another way.
  ExpectLocated(recorded->name, expected, "scalar", {"--placement", "cpu=0-3,scalar=4-5"});
  EXPECT_THAT(Selftest("Project experts/Q3_"),
              AllOf(HasSubstr("Q3_1_ROCMFP3_MIX: "), Not(HasSubstr("Q3_K"))));
}

// The first operation that a shallow trace sees after layer 0's feed-forward block is this one.
TEST_P(Planted, AFaultThatVanishesWhenEveryOperationIsRead) {
  Record("bad_fusion", "hybrid");
  const int decoded = static_cast<int>(ReadGolden(golden).value().cases.front().prompt.size());
  ExpectLocated(
      "short",
      {{"position", decoded}, {"layer", 1}, {"operation", "Attend"}, {"depth", "attention"}},
      "cpu+scalar");
  EXPECT_THAT(Run("golden.json").out, HasSubstr("the fault vanishes"));
  Selftest("Project/Q2_K", 0);
  EXPECT_THAT(Selftest("Model/qwen2"), HasSubstr("1 tokens from position 0"));
}

class PlantedInTheDefinition : public Planted {};
INSTANTIATE_TEST_SUITE_P(, PlantedInTheDefinition, testing::Values("scalar"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(PlantedInTheDefinition, AFastMathFlag) {
  Record("fast_math", "hybrid");
  ExpectLocated("short", {{"position", 0}, {"layer", 0}, {"operation", "Attend"}}, "cpu");
  EXPECT_THAT(Selftest("Attend/head"), HasSubstr("suspect the compiler and its flags"));
  Selftest("Project/Q2_K", 0);
}

class Reporting : public Planted {};
INSTANTIATE_TEST_SUITE_P(, Reporting, testing::Values("cpu"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(Reporting, TextAndJunitNameThePlaceUnlessToldNotToLook) {
  Record("past_128", "hybrid");
  const auto names_it = HasSubstr("position 128 (token 428), layer 0, Project attn_k (Q4_K)");
  EXPECT_THAT(Run("golden.json", {"--junit", dir.Path("report.xml")}).out,
              AllOf(names_it, HasSubstr("a batch of 140 tokens")));
  EXPECT_THAT(Contents(dir.Path("report.xml")), names_it);
  const ToolResult quick = Run("golden.json", {"--no-locate"});
  EXPECT_EQ(quick.exit_code, 1);
  EXPECT_THAT(quick.out, Not(names_it));
}

TEST_P(Reporting, ATraceOfAnotherGoldenGivesWayToAReplay) {
  Record("past_128", "moe-hybrid");
  dir.Write("stale.trace.zst", Contents(dir.Path("golden.trace.zst")));
  dir.Write("stale.json", Contents(FixturePath("goldens/hybrid.json")));
  model = FixturePath("goldens/hybrid.gguf");
  const ToolResult result = Run("stale.json");
  EXPECT_THAT(result.err, HasSubstr("stale.trace.zst: it was recorded with another golden"));
  EXPECT_THAT(result.out, HasSubstr("confirmed by the scalar one"));
}

TEST_P(Planted, ATraceIsTheSameFileHoweverItWasRecorded) {
  Record("past_128", "moe-mix");
  const auto record = [&](const std::string& name, const char* batch) {
    return RunTool("gguf-verify",
                   {"record", model, dir.Path(name), "--suite", dir.Path("suite.toml"), "--trace",
                    "--device", device, "--batch", batch, "--expert-owner", device + "=0-2",
                    "--expert-owner", "scalar=3-5"});
  };
  ASSERT_EQ(record("other.json", "7").exit_code, 0);
  EXPECT_TRUE(Contents(dir.Path("other.trace.zst")) == Contents(dir.Path("golden.trace.zst")));

  dir.Write("kept.trace.zst", "mine");
  EXPECT_EQ(record("kept.json", "7").exit_code, 2);
  EXPECT_EQ(Contents(dir.Path("kept.trace.zst")), "mine");
  EXPECT_FALSE(Exists(dir.Path("kept.json")));
}

}  // namespace
}  // namespace assay
