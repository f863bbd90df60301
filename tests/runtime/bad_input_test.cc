#include "kernels/scalar/scalar_backend.h"
#include "tests/runtime/saved_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using Tokens = std::vector<int32_t>;

class BadInput : public testing::Test {
 protected:
  absl::Status Load() { return SavedModel(random).Load(backend).status(); }

  absl::Status LoadWith(const std::string& key, const Value& value) {
    const Metadata sound = random.metadata;
    random.metadata.Set(key, value);
    absl::Status status = Load();
    random.metadata = sound;
    return status;
  }

  // The error must name the key, which is given without the architecture's name.
  void ExpectRefused(const std::string& key, const Value& value, const std::string& complaint) {
    const std::string name = *random.metadata.GetString("general.architecture") + "." + key;
    EXPECT_ERROR(LoadWith(name, value), name + " " + complaint);
  }

  RandomModel random{"llama", {.width = 64}, 1};
  ThreadPool pool{1};
  scalar::ScalarBackend backend{pool};
};

TEST_F(BadInput, MetadataThatCannotBeHonouredIsRefused) {
  EXPECT_ERROR(LoadWith("general.architecture", "mamba"),
               "'mamba': Assay runs deepseek4, gemma4, gpt2, llama");
  EXPECT_ERROR(LoadWith("llama.attention.head_count", 0U), "llama.attention.head_count is 0");
  EXPECT_ERROR(LoadWith("llama.attention.head_count_kv", 3U), "does not divide");
  EXPECT_ERROR(LoadWith("llama.attention.key_length", 514U), "above the limit of 512");
  EXPECT_ERROR(LoadWith("llama.attention.value_length", 8U), "value_length is 8");
  EXPECT_ERROR(LoadWith("llama.attention.layer_norm_rms_epsilon", -1.0F), "above zero");
  EXPECT_ERROR(LoadWith("llama.rope.dimension_count", 34U), "even number up to 32");
  EXPECT_ERROR(LoadWith("llama.rope.scaling.type", "yarn"), "'yarn'");
  EXPECT_ERROR(LoadWith("llama.rope.freq_base", 1e-30F), "frequency");
  EXPECT_ERROR(LoadWith("llama.expert_count", 8U), "llama.expert_used_count is missing");
  EXPECT_ERROR(LoadWith("llama.block_count", "two"), "llama.block_count");
  EXPECT_ERROR(LoadWith("llama.block_count", 4000U), "lacks the tensor blk.2.attn_norm.weight");
  EXPECT_ERROR(LoadWith("llama.block_count", 1U), "does not use, first blk.1.");
  EXPECT_ERROR(LoadWith("llama.feed_forward_length", 128U), "shape [64, 256]");
  EXPECT_OK(Load());
}

TEST_F(BadInput, SettingsOfExpertsAreChecked) {
  random = {"qwen3", {.width = 64}, 1};
  ExpectRefused("expert_count", 8U, "is 8, which Assay cannot run");
  random = {"qwen3moe", {.width = 64}, 1};
  ExpectRefused("expert_count", 1025U, "is 1025, above the limit of 1024");
  ExpectRefused("expert_used_count", 0U, "is 0");
  ExpectRefused("expert_used_count", 9U, "is 9, above the limit of 8");
  ExpectRefused("expert_gating_func", 2U, "is 2");
  ExpectRefused("expert_group_count", 4U, "is 4");
  ExpectRefused("expert_weights_scale", -1.0F, "is -1");
  EXPECT_ERROR(LoadWith("qwen3moe.expert_count", 7U), "ffn_gate_inp.weight has the shape [64, 8]");
  EXPECT_ERROR(LoadWith("qwen3moe.expert_feed_forward_length", 32U), "ffn_gate_exps.weight has");
  EXPECT_OK(Load());
}

TEST_F(BadInput, SettingsOfDeepSeek4AreChecked) {
  random = {"deepseek4", {.width = 96, .hidden = 32}, 1};
  ExpectRefused("expert_count", 0U, "is missing or zero");
  ExpectRefused("expert_gating_func", 1U, "is 1");
  ExpectRefused("attention.head_count_kv", 2U, "is 2");
  ExpectRefused("attention.key_length", 1024U, "is 1024, above the limit of 512");
  ExpectRefused("attention.key_length", 63U, "is odd");
  ExpectRefused("attention.output_group_count", 3U, "is 3, which does not divide");
  ExpectRefused("attention.sliding_window", 0U, "is 0");
  ExpectRefused("attention.indexer.head_count", 97U, "is 97, above the limit");
  ExpectRefused("attention.indexer.top_k", 0U, "is 0");
  ExpectRefused("attention.compress_ratios", Array{std::vector<int32_t>{0, 4}}, "has 2 values");
  ExpectRefused("attention.compress_ratios", Array{std::vector<int32_t>{0, -4, 4}}, "holds -4");
  ExpectRefused("attention.compress_ratios", Array{std::vector<int32_t>{0, 1, 4}},
                "has a ratio of 1");
  ExpectRefused("attention.compress_rope_freq_base", 1.0F, "is 1");
  ExpectRefused("swiglu_clamp_exp", Array{std::vector<float>{1, -1, 1}}, "holds -1");
  ExpectRefused("hyper_connection.count", 9U, "is 9, above the limit of 8");
  ExpectRefused("hyper_connection.sinkhorn_iterations", 100000U, "is 100000, above the limit");
  ExpectRefused("rope.dimension_count", 34U, "is 34");
  ExpectRefused("rope.scaling.type", "linear", "is 'linear'");
  EXPECT_ERROR(LoadWith("deepseek4.hash_layer_count", 2U), "lacks the tensor blk.1.ffn_gate_tid2");
  EXPECT_OK(Load());
  random.tensors.at("blk.0.ffn_gate_tid2eid.weight").bytes[40] = std::byte{8};
  EXPECT_ERROR(Load(), "ffn_gate_tid2eid.weight holds 8, which is not from 0 to 7");
}

TEST_F(BadInput, SettingsOfGemma4AreChecked) {
  random = {"gemma4", {.width = 64, .hidden = 32}, 1};
  ExpectRefused("expert_count", 8U, "is 8");
  ExpectRefused("attention.shared_kv_layers", 3U, "leaves layer 1 no cache");
  ExpectRefused("attention.shared_kv_layers", 100U, "leaves layer 0 no cache");
  ExpectRefused("attention.sliding_window_pattern", Array{std::vector{true, false}},
                "has 2 values");
  ExpectRefused("attention.head_count_kv", 3U, "is 3, which does not divide");
  ExpectRefused("attention.key_length_swa", 1024U, "is 1024, above the limit");
  ExpectRefused("attention.value_length_swa", 8U, "is 8");
  ExpectRefused("rope.dimension_count_swa", 66U, "is 66");
  ExpectRefused("embedding_length_per_layer_input", 1U << 23, "is 8388608, above the limit");
  ExpectRefused("final_logit_softcapping", -1.0F, "is -1");
  EXPECT_OK(Load());
}

TEST_F(BadInput, ACodebookThatIsNotFiniteIsRefused) {
  random = {"qwen3moe", {.width = 128, .hidden = 128, .routed_type = TensorType::kQ2_1_MIX}, 1};
  RandomModel::Tensor& tensor = random.tensors.at("blk.1.ffn_up_exps.weight");
  tensor.info.codebooks[5] = {.levels = {{0, 0x7f80}}};
  EXPECT_ERROR(Load(),
               "blk.1.ffn_up_exps.weight has a level that is not finite, in codebook pair 5");
}

TEST_F(BadInput, AnUnknownTensorIsRefused) {
  random.SetF32("blk.0.attn_sinks.weight", {2}, {0, 0});
  EXPECT_ERROR(Load(), "blk.0.attn_sinks.weight");
}

TEST_F(BadInput, TokensThatDoNotFitAreRefused) {
  const SavedModel saved(random);
  ASSERT_OK_AND_ASSIGN(const auto model, saved.Load(backend));
  EXPECT_ERROR(Context::Create(*model, 4097), "context of 4096");
  EXPECT_ERROR(Context::Create(*model, 10, 0), "a batch has from 1");
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, 2));
  EXPECT_ERROR(context->Predict({}), "no tokens");
  EXPECT_ERROR(context->Predict(Tokens{1, 2, 3}), "3 tokens do not fit");
  EXPECT_ERROR(context->Predict(Tokens{kRandomVocabulary}), "token 301");
  EXPECT_ERROR(context->Predict(Tokens{-1}), "token -1");
  EXPECT_EQ(context->position(), 0);
}

}  // namespace
}  // namespace assay
