#include "quantize/engines.h"

#include "tests/quantize/flash_model.h"
#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum Engine;
using testing::HasSubstr;

struct Planned {
  Planned(const ModelSource& source, const std::string& preset, const std::string& rules = "") {
    const Plan plan = PlanFor(source, "preset = '" + preset + "'\n" + rules).value().plan;
    metadata = plan.metadata;
    tensors = PlannedInfos(source, plan);
  }

  std::string Reason(Engine engine) const {
    return JudgeEngine(engine, {metadata, tensors, files}).reason;
  }

  std::string Runners() const {
    std::string names;
    for (const Engine engine : kEngines) {
      if (!JudgeEngine(engine, {metadata, tensors, files}).runs) continue;
      absl::StrAppend(&names, names.empty() ? "" : " ", EngineName(engine));
    }
    return names;
  }

  Metadata metadata;
  std::vector<TensorInfo> tensors;
  size_t files = 1;
};

TEST(Engines, RunThePresetsMeantForThem) {
  const FlashModel flash(1);
  EXPECT_EQ(Planned(flash, "ds4-q2").Runners(), "Assay llama.cpp ds4-cuda ds4-cpu lucebox");
  const Planned hybrid(flash, "ds4-hybrid");
  EXPECT_EQ(hybrid.Runners(), "Assay llama.cpp ds4-cuda lucebox");
  EXPECT_THAT(hybrid.Reason(kDs4Cpu), HasSubstr("layer 37 has Q4_K"));
  const Planned mix(flash, "mix");
  EXPECT_EQ(mix.Runners(), "Assay lucebox");
  EXPECT_THAT(mix.Reason(kLlamaCpp), HasSubstr("Q3_1_ROCMFP3_MIX"));
  const Planned stock(flash, "Q4_K_M");
  EXPECT_EQ(stock.Runners(), "Assay llama.cpp");
  EXPECT_THAT(stock.Reason(kLucebox), HasSubstr("deepseek4.vocab_size"));
}

TEST(Engines, Ds4RunsFewerTypesThanItLoads) {
  for (const auto& [rule, cause] :
       {std::pair{"role = 'experts', layers = 5, type = 'Q2_K'", "layer 5 has Q2_K, Q2_K and Q2_K"},
        {"role = 'ffn_down_exps', type = 'Q4_K'", "layer 0 has IQ2_XXS, IQ2_XXS and Q4_K"},
        {"role = 'output', type = 'Q6_K'", "needs output.weight as Q8_0, not Q6_K"}}) {
    const Planned planned(FlashModel(), "ds4-q2", absl::StrCat("rule = [{", rule, "}]"));
    EXPECT_EQ(planned.Runners(), "Assay llama.cpp lucebox");
    EXPECT_THAT(planned.Reason(kDs4Cuda), HasSubstr(cause));
  }
}

TEST(Engines, EachHasItsOwnRulesForKeysAndFiles) {
  const Planned good(FlashModel(), "ds4-q2");
  const auto with = [&](const std::string& key, auto value) {
    Planned changed = good;
    changed.metadata.Set("deepseek4." + key, value);
    return changed;
  };
  EXPECT_EQ(with("expert_count", 128U).Runners(), "Assay llama.cpp lucebox");
  EXPECT_THAT(with("vocab_size", 9U).Reason(kDs4Cpu), HasSubstr("vocab_size is 129280"));
  EXPECT_EQ(with("swiglu_clamp_exp", 10.0F).Runners(), "Assay llama.cpp lucebox");
  EXPECT_EQ(with("swiglu_clamp_exp", std::vector(44, 10.0F)).Runners(),
            "Assay ds4-cuda ds4-cpu lucebox");
  EXPECT_EQ(with("attention.compress_ratios", std::vector(43, 8)).Runners(), "Assay lucebox");
  EXPECT_THAT(with("expert_count", 256).Reason(kLucebox), HasSubstr("expert_count as u32"));
  Planned changed = good;
  std::erase_if(changed.tensors,
                [](const TensorInfo& t) { return t.name == "blk.9.exp_probs_b.bias"; });
  EXPECT_EQ(changed.Runners(), "Assay ds4-cuda ds4-cpu lucebox");
  changed.files = 2;
  EXPECT_EQ(changed.Runners(), "Assay");
}

TEST(Engines, OtherArchitecturesAreForAssayAndLlamaCpp) {
  const MemorySource moe = ToyModel({.architecture = "qwen3moe", .experts = 4});
  EXPECT_EQ(Planned(moe, "hybrid").Runners(), "Assay llama.cpp");
  const Planned mix(moe, "mix");
  EXPECT_EQ(mix.Runners(), "Assay");
  EXPECT_THAT(mix.Reason(kLucebox), HasSubstr("only Assay reads the tables"));
  EXPECT_EQ(Planned(ToyModel({.architecture = "gemma4", .experts = 4}), "Q4_0").Runners(),
            "llama.cpp");
  const Planned falcon(ToyModel({.architecture = "falcon"}), "Q4_0");
  EXPECT_EQ(falcon.Runners(), "llama.cpp");
  EXPECT_THAT(falcon.Reason(kLlamaCpp), HasSubstr("if it knows"));
}

}  // namespace
}  // namespace assay
