#include "tests/edit/models.h"

#include "base/random.h"
#include "gguf/reader.h"
#include "gguf/writer.h"
#include "tests/support/status_matchers.h"

namespace assay {

MemorySource LayeredModel(TensorType type, uint64_t seed) {
  MemorySource model;
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("general.architecture", "toy");
  metadata.Set("general.name", "Toy");
  metadata.Set("toy.block_count", uint32_t{4});
  metadata.Set("tokenizer.chat_template", std::string(2000, 't'));
  metadata.Set("tokenizer.ggml.tokens", std::vector<std::string>{"a", "b"});
  metadata.Set("tokenizer.ggml.eos_token_id", uint32_t{0});
  Random norms(seed);
  Random matrices(static_cast<uint64_t>(type));
  const auto add_matrix = [&](const std::string& name, std::vector<int64_t> shape) {
    const TensorInfo tensor = {name + ".weight", type, std::move(shape)};
    model.Add(tensor, matrices.Bytes(tensor.bytes()));
  };
  add_matrix("token_embd", {256, 2});
  for (int layer = 0; layer < 4; ++layer) {
    const std::string prefix = absl::StrCat("blk.", layer, ".");
    model.AddF32(prefix + "attn_norm.weight", {256}, norms.Normals(256));
    add_matrix(prefix + "attn_q", {256, 7});
    add_matrix(prefix + "ffn_down_exps", {256, 50, 3});
  }
  return model;
}

std::string Saved(const ModelSource& model, const std::string& path) {
  EXPECT_OK(WriteGguf(model, path));
  return path;
}

std::string SavedWithUnknownType(const std::string& path, uint32_t alignment) {
  Metadata metadata;
  metadata.Set("general.alignment", alignment);
  const TensorInfo tensors[] = {
      {"a", TensorType::kF32, {3}}, {"odd", kUnknownType, {50, 2}}, {"z", TensorType::kF32, {3}}};
  const auto writer =
      GgufWriter::Create(path, metadata, tensors, {}, {.opaque_bytes = {{1, 77}}}).value();
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_OK(writer->WriteBytes(i, 0, std::vector(i == 1 ? 77 : 12, std::byte{'7'})));
  }
  EXPECT_OK(writer->Finish());
  return path;
}

std::string StoredBytes(const std::string& path, const std::string& tensor) {
  const auto model = GgufReader::Open(path).value();
  const GgufReader::Location& where = model->location(model->FindTensor(tensor).value());
  return std::string(model->file(where.part).text().substr(where.offset, where.bytes));
}

}  // namespace assay
