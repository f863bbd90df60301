#include "tests/verify/tiny_model.h"

#include "absl/strings/str_format.h"
#include "base/random.h"

namespace assay {
namespace {

void AddTokenizer(Metadata& metadata) {
  enum : int32_t { kNormal = 1, kUnknown = 2, kControl = 3, kByte = 6 };
  std::vector<std::string> tokens = {"<unk>", "<s>", "</s>"};
  std::vector<int32_t> types = {kUnknown, kControl, kControl};
  for (int byte = 0; byte < 256; ++byte) tokens.push_back(absl::StrFormat("<0x%02X>", byte));
  types.resize(tokens.size(), kByte);
  tokens.emplace_back("▁");
  types.push_back(kNormal);
  metadata.Set("tokenizer.ggml.model", "llama");
  metadata.Set("tokenizer.ggml.tokens", tokens);
  metadata.Set("tokenizer.ggml.token_type", types);
  metadata.Set("tokenizer.ggml.scores", std::vector<float>(tokens.size()));
  metadata.Set("tokenizer.ggml.add_space_prefix", false);
}

}  // namespace

MemorySource TinyModel(uint32_t context_length) {
  constexpr uint32_t kWidth = 64;
  MemorySource model;
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("general.architecture", "llama");
  metadata.Set("llama.context_length", context_length);
  metadata.Set("llama.block_count", uint32_t{1});
  metadata.Set("llama.embedding_length", kWidth);
  metadata.Set("llama.feed_forward_length", kWidth);
  metadata.Set("llama.attention.head_count", uint32_t{1});
  metadata.Set("llama.attention.layer_norm_rms_epsilon", 1e-5F);
  AddTokenizer(metadata);

  Random random(1);
  const auto add = [&](const std::string& name, std::vector<int64_t> shape) {
    const TensorInfo tensor = {name + ".weight", TensorType::kF32, std::move(shape)};
    model.AddF32(tensor.name, tensor.shape, random.Normals(tensor.elements(), 0.5F));
  };
  for (const char* name : {"token_embd", "output"}) add(name, {kWidth, kTinyVocabulary});
  for (const char* name : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"}) add(name, {kWidth});
  for (const std::string name :
       {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"}) {
    add("blk.0." + name, {kWidth, kWidth});
  }
  return model;
}

}  // namespace assay
