#include "tests/runtime/random_model.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/blocks/block_types.h"
#include "tests/support/memory_source.h"
#include "tests/support/random_weights.h"

namespace assay {
namespace {

constexpr int kHeads = 2;

TensorType TypeFor(int columns, Random& random) {
  while (true) {
    const TensorType type =
        WeightBlocks::kTypes[random.Int(0, std::size(WeightBlocks::kTypes) - 1)];
    if (columns % FormOf(type).block_size == 0) return type;
  }
}

}  // namespace

RandomModel::RandomModel(const std::string& architecture, int width, uint64_t seed) {
  Random random(seed);
  const bool gpt2 = architecture == "gpt2";
  const int head_size = width / kHeads;
  const int kv_heads = gpt2 ? kHeads : 1;
  const int hidden = 256;
  const auto set = [&](const char* key, uint32_t value) {
    metadata.Set(architecture + key, value);
  };
  metadata.Set("general.architecture", architecture);
  set(".block_count", kLayers);
  set(".context_length", kContext);
  set(".embedding_length", width);
  set(".feed_forward_length", hidden);
  set(".attention.head_count", kHeads);
  set(".attention.head_count_kv", kv_heads);
  metadata.Set(architecture + ".attention.layer_norm" + (gpt2 ? "_epsilon" : "_rms_epsilon"),
               1e-5F);

  const auto matrix = [&](const std::string& stem, int columns, int rows, bool bias) {
    const TensorType type = TypeFor(columns, random);
    const float deviation = 1 / std::sqrt(static_cast<float>(columns));
    tensors[stem + ".weight"] = {{stem + ".weight", type, {columns, rows}},
                                 RandomWeights(type, int64_t{columns} * rows, deviation, random)};
    if (bias) SetF32(stem + ".bias", {rows}, random.Normals(rows));
  };
  const auto norm = [&](const std::string& stem, int size) {
    SetF32(stem + ".weight", {size}, random.Normals(size, 1.5F));
    if (gpt2) SetF32(stem + ".bias", {size}, random.Normals(size));
  };
  matrix("token_embd", width, kVocabulary, false);
  if (gpt2) matrix("position_embd", width, kContext, false);
  if (architecture == "llama") matrix("output", width, kVocabulary, false);
  norm("output_norm", width);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string blk = absl::StrCat("blk.", layer, ".");
    norm(blk + "attn_norm", width);
    if (gpt2) {
      matrix(blk + "attn_qkv", width, 3 * width, true);
    } else {
      matrix(blk + "attn_q", width, width, architecture == "qwen2");
      matrix(blk + "attn_k", width, head_size, architecture == "qwen2");
      matrix(blk + "attn_v", width, head_size, architecture == "qwen2");
      matrix(blk + "ffn_gate", width, hidden, false);
    }
    if (architecture == "qwen3") {
      norm(blk + "attn_q_norm", head_size);
      norm(blk + "attn_k_norm", head_size);
    }
    matrix(blk + "attn_output", width, width, gpt2);
    norm(blk + "ffn_norm", width);
    matrix(blk + "ffn_up", width, hidden, gpt2);
    matrix(blk + "ffn_down", hidden, width, gpt2);
  }
}

void RandomModel::SetF32(const std::string& name, std::vector<int64_t> shape,
                         const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  tensors[name] = {{name, TensorType::kF32, std::move(shape)}, {bytes.begin(), bytes.end()}};
}

absl::Status RandomModel::Save(const std::string& path) const {
  MemorySource source;
  source.mutable_metadata() = metadata;
  for (const auto& [name, tensor] : tensors) source.Add(tensor.info, tensor.bytes);
  return WriteGguf(source, path);
}

}  // namespace assay
