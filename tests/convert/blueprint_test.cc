#include "convert/architectures/blueprint.h"

#include <gtest/gtest.h>

#include "tests/convert/test_checkpoint.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

absl::StatusOr<Blueprint> Read(const std::string& more) {
  return ReadBlueprint(JsonTree::Parse(LlamaConfig(more)).value());
}

TEST(Blueprint, RefusesWhatGgufCannotHonour) {
  const std::string gpt2 =
      R"("model_type": "gpt2", "n_layer": 1, "n_embd": 8, "n_head": 2, "n_positions": 4, )";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("model_type": "bert")", "\"bert\", but only these are supported: deepseek_v4, gemma4"},
      {R"("architectures": ["LlamaForSequenceClassification"])", "not a plain language model"},
      {R"("quantization_config": {})", "only unquantized"},
      {R"("hidden_act": "gelu")", "hidden_act is \"gelu\""},
      {R"("hidden_size": "8")", "hidden_size is \"8\", but must be a whole number"},
      {R"("num_hidden_layers": 1e9)", "from 1 to 512"},
      {R"("num_key_value_heads": 3)", "must divide"},
      {R"("head_dim": 5)", "must be even"},
      {R"("rms_norm_eps": -1)", "positive"},
      {R"("partial_rotary_factor": 0.5)", "only 1"},
      {R"("rope_scaling": {"type": "yarn"})", "rope_scaling.type is \"yarn\""},
      {R"("rope_parameters": {"rope_type": "linear"})", "rope_parameters.factor is missing"},
      {R"("rope_parameters": {"full_attention": {}})", "all layers"},
      {R"("model_type": "qwen2", "head_dim": 2)", "must be hidden_size"},
      {R"("model_type": "qwen2", "rope_scaling": {"rope_type": "llama3"})", "\"llama3\", but"},
      {R"("model_type": "qwen3", "attention_bias": true)", "attention_bias is true"},
      {R"("model_type": "qwen3", "use_sliding_window": true, "sliding_window": 8,
          "max_window_layers": 0)",
       "no sliding window"},
      {R"("model_type": "mistral", "sliding_window": 8, "num_hidden_layers": 2,
          "layer_types": ["full_attention", "sliding_attention"])",
       "attend alike"},
      {gpt2 + R"("activation_function": "gelu")", "activation_function"},
      {gpt2 + R"("scale_attn_by_inverse_layer_idx": true)", "inverse_layer_idx is true"},
      {R"("hidden_size": null, "mlp_bias": 1)", "true or false; hidden_size is null"},
  };
  for (const auto& [more, message] : cases) EXPECT_ERROR(Read(more), message) << more;
}

TEST(Blueprint, KeepsOnlyAWindowThatIsShorterThanTheContext) {
  const auto window = [](const std::string& more) {
    const Blueprint model = Read(R"("model_type": "mistral", )" + more).value();
    return model.metadata.GetInt("llama.attention.sliding_window").value_or(0);
  };
  EXPECT_EQ(window(R"("sliding_window": 63)"), 63);
  EXPECT_EQ(window(R"("sliding_window": 64)"), 0);
  EXPECT_EQ(window(R"("max_position_embeddings": 8192)"), 4096);
  EXPECT_EQ(window(R"("max_position_embeddings": 8192, "sliding_window": null)"), 0);
}

TEST(Blueprint, StretchesOnlyTheSlowFrequenciesOfLlama3) {
  ASSERT_OK_AND_ASSIGN(const Blueprint model, Read(R"("head_dim": 6, "rope_theta": 1000,
      "rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
                       "high_freq_factor": 4, "original_max_position_embeddings": 128})"));
  ASSERT_EQ(model.computed.size(), 1);
  const std::vector<float>& divisors = model.computed[0].second;
  ASSERT_EQ(divisors.size(), 3);
  EXPECT_EQ(divisors[0], 1);
  // A wavelength of 20 pi turns 2.0372 times, so 0.34573 of the frequency is kept.
  EXPECT_NEAR(divisors[1], 1 / (0.65427 / 8 + 0.34573), 1e-4);
  EXPECT_EQ(divisors[2], 8);
}

}  // namespace
}  // namespace assay
