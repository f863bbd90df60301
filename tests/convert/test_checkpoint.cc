#include "tests/convert/test_checkpoint.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/random.h"

namespace assay {

std::string SafetensorsBytes(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

std::string SafetensorsBytes(const TestTensors& tensors) {
  Random random(1);
  std::string header = R"({"__metadata__": {"format": "pt"})";
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const size_t begin = data.size();
    int64_t bytes = StoredTensor{.dtype = tensor.dtype}.element_bytes();
    for (const int64_t size : tensor.shape) bytes *= size;
    data += tensor.bytes;
    while (data.size() < begin + bytes) data += static_cast<char>(random.Int(0, 63));
    absl::StrAppendFormat(&header,
                          R"(, "%s": {"dtype": "%s", "shape": [%s], "data_offsets": [%d, %d]})",
                          name, tensor.dtype, absl::StrJoin(tensor.shape, ","), begin, data.size());
  }
  return SafetensorsBytes(header + "}", data);
}

std::string LlamaConfig(const std::string& more) {
  return R"({"model_type": "llama", "vocab_size": 300, "hidden_size": 8, "intermediate_size": 16,
             "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 64)" +
         (more.empty() ? "" : ", " + more) + "}";
}

TestTensors LlamaTensors() {
  const std::string layer = "model.layers.0.";
  return {{"model.embed_tokens.weight", {{300, 8}}},
          {"lm_head.weight", {{300, 8}}},
          {"model.norm.weight", {{8}}},
          {layer + "input_layernorm.weight", {{8}}},
          {layer + "post_attention_layernorm.weight", {{8}}},
          {layer + "self_attn.q_proj.weight", {{8, 8}}},
          {layer + "self_attn.k_proj.weight", {{8, 8}}},
          {layer + "self_attn.v_proj.weight", {{8, 8}}},
          {layer + "self_attn.o_proj.weight", {{8, 8}}},
          {layer + "mlp.gate_proj.weight", {{16, 8}}},
          {layer + "mlp.up_proj.weight", {{16, 8}}},
          {layer + "mlp.down_proj.weight", {{8, 16}}}};
}

TestCheckpoint::TestCheckpoint() {
  Write("config.json", LlamaConfig());
  SetTensors(LlamaTensors());
}

void TestCheckpoint::SetTensors(const TestTensors& tensors) const {
  Write("model.safetensors", SafetensorsBytes(tensors));
}

absl::StatusOr<std::unique_ptr<Checkpoint>> TestCheckpoint::Open() const {
  FolderFiles files(path());
  return Checkpoint::Open(files);
}

}  // namespace assay
