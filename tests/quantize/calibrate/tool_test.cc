// gguf-quantize with a target, and with calibration.

#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/random.h"
#include "gguf/choice_keys.h"
#include "quantize/choose/chooser.h"
#include "runtime/random_model.h"
#include "tests/quantize/flash_model.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr char kSentences[] =
    "It was a fine morning, and the whole family had gone down to the village, where they were to "
    "meet her sister. She had not been long in the room before he began to speak of the letter. ";

class TuningTool : public testing::Test {
 protected:
  static ToolResult Run(const std::string& in, const std::string& out, Words flags) {
    flags.insert(flags.begin(), {in, out});
    return RunTool("gguf-quantize", flags);
  }

  std::string Make(const std::string& in, const std::string& name, const Words& flags) const {
    const ToolResult result = Run(in, dir_.Path(name), flags);
    EXPECT_EQ(result.exit_code, 0) << result;
    return dir_.Path(name);
  }

  Json Plan(const std::string& in, Words flags) const {
    flags.insert(flags.end(), {"--dry-run", "--json"});
    const ToolResult result = Run(in, dir_.Path("none.gguf"), flags);
    EXPECT_EQ(result.exit_code, 0) << result;
    return Json::parse(result.out, nullptr, false);
  }

  void ExpectRefusal(const Words& flags, const std::string& cause) const {
    const Words before = dir_.List();
    const ToolResult result = Run(dense_, dir_.Path("none.gguf"), flags);
    EXPECT_EQ(result.exit_code, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_EQ(dir_.List(), before);
  }

  // From the unquantized model, on a text that it sampled with another seed than calibration's.
  double Divergence(const std::string& checkpoint, const std::string& model) const {
    const std::string original = dir_.Path("original.gguf"), text = dir_.Path("sampled.txt");
    if (!Exists(original)) {
      RunTool("gguf-convert", {checkpoint, original});
      std::string sampled;
      for (const char* seed : {"1001", "1002", "1003", "1004", "1005", "1006"}) {
        sampled += RunTool("gguf-verify", {"generate", original, "--prompt=It was",
                                           "--max-tokens=200", "--temperature=0.9", "--seed", seed})
                       .out;
      }
      dir_.Write("sampled.txt", sampled);
    }
    const ToolResult result = RunTool(
        "gguf-verify", {"kld", model, original, "--file", text, "--ctx-size=128", "--json"});
    EXPECT_EQ(result.exit_code, 0) << result;
    return Json::parse(result.out)["kld"]["mean"]["value"];
  }

  static std::set<std::string> TypesOf(const Json& plan, const std::string& part_of_name) {
    std::set<std::string> types;
    for (const Json& tensor : plan["tensors"]) {
      if (!tensor["role"].is_null() &&
          tensor["name"].get<std::string>().find(part_of_name) != std::string::npos)
        types.insert(tensor["type"].get<std::string>());
    }
    return types;
  }

  static void ExpectSameTensors(const std::string& a, const std::string& b) {
    ASSERT_OK_AND_ASSIGN(const auto first, GgufReader::Open(a));
    ASSERT_OK_AND_ASSIGN(const auto second, GgufReader::Open(b));
    for (size_t i = 0; i < first->tensors().size(); ++i)
      EXPECT_TRUE(ReadTensor(*first, i) == ReadTensor(*second, i)) << first->tensors()[i].name;
  }

  std::string SaveRandom(const std::string& kind) const {
    std::string path = dir_.Path(kind + ".gguf");
    EXPECT_OK(RandomModel(kind, {.type = TensorType::kBF16}, 5).Save(path));
    return path;
  }

  const TempDir dir_;
  const std::string dense_ = FixturePath("tiny-llama"), experts_ = FixturePath("tiny-moe");
};

TEST_F(TuningTool, FillsATargetAndNeverExceedsIt) {
  Random random(1);
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t bytes = random.Int(750'000, 1'600'000);
    const std::string out = Make(trial % 2 == 0 ? dense_ : experts_, "out.gguf",
                                 {"--target-size", std::to_string(bytes), "--force"});
    EXPECT_LE(std::filesystem::file_size(out), bytes);
    EXPECT_GT(std::filesystem::file_size(out), bytes * 0.98);
    const float bits = random.Uniform(2.3F, 8);
    const double planned = Plan(dense_, {"--target-bpw", std::to_string(bits)})["bits_per_weight"];
    EXPECT_LE(planned, bits);
    EXPECT_GT(planned, bits - 0.05);
  }
}

TEST_F(TuningTool, RefusesATargetBelowTheLeastAndMeetsThat) {
  for (const std::string types : {"Q2_K,Q4_K", "105,106"}) {
    const ToolResult refusal = Run(experts_, dir_.Path("none.gguf"),
                                   {"--target-size=1K", "--calibrate", "--types", types});
    EXPECT_EQ(refusal.exit_code, 2);
    const int64_t least = std::stoll(refusal.err.substr(refusal.err.find("types is ") + 9));
    const Words flags = {"--calibrate",  "--calibration-tokens=128", "--types", types, "--force",
                         "--target-size"};
    const auto sized = [&](int64_t bytes) {
      Words all = flags;
      all.push_back(std::to_string(bytes));
      return all;
    };
    EXPECT_EQ(std::filesystem::file_size(Make(experts_, "out.gguf", sized(least))), least);
    EXPECT_EQ(Run(experts_, dir_.Path("none.gguf"), sized(least - 1)).exit_code, 2);
  }
  ExpectRefusal({"--target-bpw=2", "--types=q4_k"}, "the least with these types is 4.5");
}

TEST_F(TuningTool, KeepsToTheTypesAndThePins) {
  const Json hybrid =
      Plan(dense_, {"--target-bpw=3.6", "--types", "Q2_K, Q4_K", "--tensor-type", "ffn_up=Q3_K"});
  EXPECT_THAT(TypesOf(hybrid, "ffn_up"), testing::ElementsAre("Q3_K"));
  EXPECT_THAT(TypesOf(hybrid, ""), testing::ElementsAre("Q2_K", "Q3_K", "Q4_K"));
  const Json mix = Plan(experts_, {"mix", "--target-bpw=3.7", "--types=105,106"});
  EXPECT_THAT(TypesOf(mix, "_exps"), testing::Each(HasSubstr("MIX")));
  EXPECT_THAT(TypesOf(mix, "attn"), testing::ElementsAre("Q6_K"));
}

TEST_F(TuningTool, GivesSmallBlocksToAnOutputWithHugeInputs) {
  RandomModel model("llama", {.type = TensorType::kBF16}, 5);
  std::vector<float> gains(RandomSizes().width, 1);
  for (const float peak : {1.0F, 30.0F}) {
    gains[7] = peak;
    model.SetF32("output_norm.weight", {std::ssize(gains)}, gains);
    ASSERT_OK(model.Save(dir_.Path(std::to_string(peak))));
    const Json plan =
        Plan(dir_.Path(std::to_string(peak)), {"--target-bpw=30", "--types=Q6_K,Q5_0"});
    for (const Json& tensor : plan["tensors"]) {
      if (!tensor["role"].is_string() || tensor["role"] == "token_embd") continue;
      const bool is_output =
          tensor["name"] == "output.weight" || tensor["name"] == "token_embd.weight";
      EXPECT_EQ(tensor["type"], is_output && peak > 1 ? "Q5_0" : "Q6_K") << tensor["name"];
    }
  }
}

TEST_F(TuningTool, SavesARecipeThatGivesTheSameTensors) {
  for (const std::string& in : {dense_, SaveRandom("gemma4")}) {
    const std::string first = Make(in, "first.gguf",
                                   {"--target-bpw=6", "--calibrate", "--calibration-tokens=256",
                                    "--tensor-type=attn_q=COPY", "--force"});
    ExpectSameTensors(first, Make(in, "second.gguf",
                                  {"--recipe", dir_.Path("first.recipe.toml"), "--calibrate",
                                   "--calibration-tokens=256", "--force"}));
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(first));
    for (const char* key : kChoiceKeys) EXPECT_TRUE(file->metadata().Has(key)) << key;
  }
  ASSERT_OK_AND_ASSIGN(const auto again,
                       GgufReader::Open(Make(dir_.Path("first.gguf"), "third.gguf",
                                             {"Q8_0", "--allow-requantize"})));
  for (const char* key : kChoiceKeys) EXPECT_FALSE(again->metadata().Has(key)) << key;
}

TEST_F(TuningTool, EachStepOfTheMethodLowersTheDivergence) {
  double last = Divergence(dense_, Make(dense_, "plain.gguf", {"Q2_K"}));
  const Words calibrated = {"--calibrate", "--calibration-tokens=8192",
                            "--calibration-context=128"};
  const std::string size = std::to_string(std::filesystem::file_size(dir_.Path("plain.gguf")));
  for (Words flags :
       {Words{"Q2_K", "--compensation=feedback"}, {"Q2_K"}, {"--target-size", size}}) {
    flags.insert(flags.end(), calibrated.begin(), calibrated.end());
    flags.emplace_back("--force");
    const double divergence = Divergence(dense_, Make(dense_, "out.gguf", flags));
    EXPECT_LT(divergence, last * 0.97) << absl::StrJoin(flags, " ");
    last = divergence;
  }
}

TEST_F(TuningTool, CompensatesExpertsOfTypes105And106) {
  const double plain = Divergence(experts_, Make(experts_, "plain.gguf", {"mix"}));
  EXPECT_LT(Divergence(experts_, Make(experts_, "out.gguf",
                                      {"mix", "--calibrate", "--calibration-tokens=8192",
                                       "--calibration-context=128"})),
            plain * 0.7);
}

TEST_F(TuningTool, TakesATextHoweverItsLinesEnd) {
  const auto made = [&](const std::string& start, const std::string& line_end) {
    const std::string line = kSentences + line_end;
    const std::string text = dir_.Write("text.txt", start + line + line + line);
    return Contents(
        Make(dense_, "out.gguf",
             {"Q4_K_M", "--calibration-text", text, "--calibration-context=32", "--force"}));
  };
  EXPECT_TRUE(made("", "\n") == made("\xEF\xBB\xBF", "\r\n"));
}

TEST_F(TuningTool, SaysWhatItCannotDo) {
  const std::string text = dir_.Write("short.txt", "It was");
  dir_.Write("taken.toml", "");
  ExpectRefusal({"Q4_0", "--calibration-text", text}, "short.txt");
  ExpectRefusal({"Q4_0", "--calibrate", "--imatrix", text}, "takes no --imatrix");
  ExpectRefusal({"Q4_0", "--calibrate", "--resume"}, "takes no --resume");
  ExpectRefusal({"Q4_0", "--calibration-tokens=100"}, "need --calibrate");
  ExpectRefusal({"Q4_0", "--types=Q2_K"}, "need --target-size");
  ExpectRefusal({"--calibrate"}, "give --target-size");
  ExpectRefusal({"--target-size=lots"}, "--target-size");
  ExpectRefusal({"--target-bpw=4", "--types=Q9_K"}, "Q9_K");
  ExpectRefusal({"--target-bpw=4", "--types=105"}, "none of the types");
  ExpectRefusal({"--target-bpw=4", "--types=100,Q2_K", "--engine=llama.cpp"},
                "llama.cpp would not run");
  ExpectRefusal({"--target-bpw=4", "--engine=ds4-cuda"}, "deepseek4");
  ExpectRefusal({"--target-bpw=4", "--save-recipe", dir_.Path("taken.toml")}, "--force");
  ExpectRefusal({"--target-bpw=4", "--save-recipe", dir_.Path("none.gguf")}, "cannot both be");
}

TEST(Menu, OffersDs4OnlyTheSetsOfExpertsThatItRuns) {
  const FlashModel flash;
  ASSERT_OK_AND_ASSIGN(
      Recipe recipe,
      ParseRecipe(
          "preset = 'ds4-q2'\n[[rule]]\nrole = 'ffn_down_exps'\nlayers = 0\ntype = 'Q4_K'"));
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan plan, MakePlan(flash, recipe));
  ASSERT_OK_AND_ASSIGN(const auto menu, MakeMenu(flash, plan, true, {.engine = Engine::kDs4Cuda}));
  ASSERT_EQ(menu.size(), 43);
  EXPECT_THAT(menu[0].options, testing::ElementsAre(std::vector(3, TensorType::kQ4_K)));
  EXPECT_EQ(menu[1].options.size(), 3);
  EXPECT_ERROR(MakeMenu(flash, plan, true, {.engine = Engine::kDs4Cpu}), "the experts of layer 0");
}

class TuningOnDevice : public TuningTool, public testing::WithParamInterface<std::string> {};

TEST_P(TuningOnDevice, GivesTheBytesOfTheCpuForEveryArchitecture) {
  if (!OpenDevice(GetParam()).ok()) GTEST_SKIP() << "needs a GPU";
  const bool is_slow = GetParam() == "scalar";
  for (const std::string kind : {"gpt2", "qwen3moe", "gemma4", "deepseek4"}) {
    if (is_slow && kind != "gpt2") continue;
    const std::string in = SaveRandom(kind);
    const auto made = [&](const std::string& device, const char* threads) {
      return Contents(Make(
          in, "out.gguf",
          {kind == "gpt2" ? "--target-bpw=10.8" : "--target-bpw=4", "--types=Q2_K,Q4_K,Q4_1,105",
           "--calibrate", is_slow ? "--calibration-tokens=32" : "--calibration-tokens=240",
           is_slow ? "--calibration-context=16" : "--calibration-context=40", "--device", device,
           threads, "--force"}));
    };
    EXPECT_TRUE(made("cpu", "--threads=1") == made(GetParam(), "--threads=3")) << kind;
  }
}

INSTANTIATE_TEST_SUITE_P(, TuningOnDevice, testing::Values("cpu", "scalar", "cuda"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace assay
