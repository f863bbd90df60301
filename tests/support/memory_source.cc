#include "tests/support/memory_source.h"

#include <algorithm>

#include "gguf/writer.h"
#include "tests/support/status_matchers.h"

namespace assay {

void MemorySource::Add(TensorInfo tensor, std::span<const std::byte> bytes) {
  ASSERT_EQ(std::ssize(bytes), tensor.bytes()) << tensor.name;
  tensors_.push_back(std::move(tensor));
  bytes_.emplace_back(bytes.begin(), bytes.end());
}

void MemorySource::AddF32(const std::string& name, std::vector<int64_t> shape,
                          std::span<const float> values) {
  Add({name, TensorType::kF32, std::move(shape)}, std::as_bytes(values));
}

absl::Status MemorySource::ReadRows(size_t tensor, int64_t first_row,
                                    std::span<std::byte> out) const {
  ASSAY_RETURN_IF_ERROR(ValidateRows(tensors_[tensor], first_row, out.size()));
  std::copy_n(bytes_[tensor].begin() + first_row * tensors_[tensor].row_bytes(), out.size(),
              out.begin());
  return absl::OkStatus();
}

std::vector<std::byte> ReadTensor(const ModelSource& source, size_t tensor) {
  std::vector<std::byte> bytes(source.tensors()[tensor].bytes());
  EXPECT_OK(source.ReadRows(tensor, 0, bytes));
  return bytes;
}

absl::Status WriteGguf(const ModelSource& source, const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const auto writer, GgufWriter::Create(path, source.metadata(),
                                                               source.tensors(), {.force = true}));
  for (size_t i = 0; i < source.tensors().size(); ++i) {
    ASSAY_RETURN_IF_ERROR(writer->WriteRows(i, 0, ReadTensor(source, i)));
  }
  return writer->Finish();
}

}  // namespace assay
