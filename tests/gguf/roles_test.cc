#include "gguf/roles.h"

#include <gtest/gtest.h>

namespace assay {
namespace {

TEST(Roles, CoverTheMatricesOfMixturesAndGemma4) {
  const std::pair<std::string, const char*> cases[] = {
      {"blk.0.ffn_gate_inp", ""},
      {"blk.0.ffn_gate_tid2eid", ""},
      {"blk.0.hc_attn_fn", ""},
      {"blk.0.hc_ffn_fn", ""},
      {"output_hc_fn", ""},
      {"blk.2.attn_compressor_ape", ""},
      {"blk.2.indexer_compressor_ape", ""},
      {"blk.2.indexer.proj", ""},
      {"per_layer_model_proj", ""},
      {"blk.0.attn_q_a", "attn_other"},
      {"blk.0.attn_kv", "attn_other"},
      {"blk.0.attn_output_b", "attn_other"},
      {"blk.2.attn_compressor_gate", "attn_other"},
      {"blk.2.indexer_compressor_kv", "attn_other"},
      {"blk.2.indexer.attn_q_b", "attn_other"},
      {"blk.0.ffn_gate_exps", "ffn_gate_exps"},
      {"blk.0.ffn_down_shexp", "ffn_down_shexp"},
      {"per_layer_token_embd", "token_embd"},
      {"blk.0.inp_gate", "other"},
      {"blk.0.proj", "other"},
  };
  for (const auto& [name, role] : cases) {
    EXPECT_EQ(RoleNames(RolesOf({name + ".weight", TensorType::kF32, {64, 4}}, false)), role)
        << name;
  }
}

}  // namespace
}  // namespace assay
