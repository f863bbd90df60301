#include "tests/inspect/toy_model.h"

#include "absl/strings/match.h"
#include "base/random.h"
#include "tests/support/status_matchers.h"

namespace assay {

MemorySource ToyModel(const std::string& without) {
  MemorySource model;
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("general.architecture", "toy");
  metadata.Set("toy.block_count", uint32_t{4});
  metadata.Set("toy.context_length", uint32_t{1000});
  metadata.Set("toy.embedding_length", uint32_t{256});
  metadata.Set("toy.attention.head_count", uint32_t{4});
  metadata.Set("toy.attention.head_count_kv", uint32_t{2});
  metadata.Set("tokenizer.ggml.model", "gpt2");
  metadata.Set("tokenizer.ggml.pre", "gpt-2");
  metadata.Set("tokenizer.ggml.tokens", std::vector<std::string>{"a", "b", "ab", "<|end|>"});
  metadata.Set("tokenizer.ggml.token_type", std::vector<int32_t>{1, 1, 1, 3});
  metadata.Set("tokenizer.ggml.merges", std::vector<std::string>{"a b"});
  metadata.Set("tokenizer.ggml.eos_token_id", uint32_t{3});
  Random random(1);
  const auto add = [&](const std::string& name, int64_t rows) {
    if (!absl::StrContains(name, without))
      model.AddF32(name, {256, rows}, random.Normals(256 * rows));
  };
  add("token_embd.weight", 4);
  for (int layer = 0; layer < 4; ++layer) {
    add(absl::StrCat("blk.", layer, ".attn_norm.weight"), 1);
    add(absl::StrCat("blk.", layer, ".attn_output.weight"), 16);
    add(absl::StrCat("blk.", layer, ".ffn_up.weight"), 32);
  }
  return model;
}

Input Save(const ModelSource& model, const TempDir& dir, const std::string& name) {
  EXPECT_OK(WriteGguf(model, dir.Path(name)));
  return Input::Open(dir.Path(name), SplitParts::kAll).value();
}

const Cell& At(const Table& table, size_t row, const std::string& key) {
  return table.rows.at(row).at(std::ranges::find(table.columns, key, &Column::key) -
                               table.columns.begin());
}

int64_t IntegerAt(const Table& table, size_t row, const std::string& key) {
  return std::get<int64_t>(At(table, row, key).value);
}

double RealAt(const Table& table, size_t row, const std::string& key) {
  return std::get<double>(At(table, row, key).value);
}

}  // namespace assay
