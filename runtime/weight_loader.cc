#include "runtime/weight_loader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/blocks/block_types.h"
#include "kernels/decode.h"
#include "runtime/hyperparameters.h"

namespace assay {

WeightLoader::WeightLoader(const GgufReader& file, Arena& arena)
    : file_(file), arena_(arena), taken_(file.tensors().size()) {}

std::optional<size_t> WeightLoader::Find(const std::string& name) {
  if (!ok()) return std::nullopt;
  const std::optional<size_t> index = file_.FindTensor(name);
  if (!index) status_ = InvalidInput("the model lacks the tensor %s", name);
  return index;
}

int WeightLoader::Rows(const std::string& name) {
  const std::optional<size_t> index = Find(name);
  if (!index) return 1;
  const int64_t rows = file_.tensors()[*index].rows();
  if (rows >= 1 && rows <= Hyperparameters::kMaxSize) return static_cast<int>(rows);
  status_ = InvalidInput("%s has %d rows, not from 1 to %d", name, rows, Hyperparameters::kMaxSize);
  return 1;
}

std::optional<Matrix> WeightLoader::Take(const std::string& name, int columns, int rows) {
  const std::optional<size_t> index = Find(name);
  if (!index) return std::nullopt;
  taken_[*index] = true;
  const TensorInfo& tensor = file_.tensors()[*index];
  if (tensor.columns() != columns || tensor.rows() != rows) {
    status_ = InvalidInput("%s has the shape [%s], but the model's metadata calls for [%d, %d]",
                           name, absl::StrJoin(tensor.shape, ", "), columns, rows);
    return std::nullopt;
  }
  if (!CanRun(tensor.type)) {
    status_ = InvalidInput("%s is %s, which Assay cannot run", name, TypeName(tensor.type));
    return std::nullopt;
  }
  const auto bytes = file_.TensorBytes(*index);
  status_ = bytes.status();
  if (!ok()) return std::nullopt;
  return Matrix{.type = tensor.type, .rows = rows, .columns = columns, .file_rows = bytes->data()};
}

Matrix WeightLoader::LoadMatrix(const std::string& stem, int columns, int rows, bool multiplied) {
  const std::string name = stem + ".weight";
  const std::optional<Matrix> stored = Take(name, columns, rows);
  if (!stored) return {};
  absl::StatusOr<LoadedMatrix> loaded = arena_.backend().Load(*stored, multiplied);
  status_ = WithContext(loaded.status(), name);
  if (!ok()) return {};
  arena_.Keep(std::move(loaded->storage));
  return loaded->matrix;
}

Linear WeightLoader::LoadLinear(const std::string& stem, int columns, int rows) {
  const std::string bias = stem + ".bias";
  return {LoadMatrix(stem, columns, rows), Has(bias) ? LoadVector(bias, rows) : nullptr};
}

Norm WeightLoader::LoadNorm(const std::string& stem, int size, float epsilon, bool centered) {
  return {.weight = LoadVector(stem + ".weight", size),
          .bias = centered ? LoadVector(stem + ".bias", size) : nullptr,
          .epsilon = epsilon,
          .centered = centered};
}

std::vector<float> WeightLoader::ReadVector(const std::string& name, int size) {
  const std::optional<Matrix> stored = Take(name, size, 1);
  if (!stored) return {};
  std::vector<float> values(size);
  Decode(stored->type, stored->file_rows, values);
  return values;
}

const float* WeightLoader::LoadVector(const std::string& name, int size) {
  const std::vector<float> values = ReadVector(name, size);
  if (!ok()) return nullptr;
  const absl::StatusOr<float*> copy = arena_.Copy(values);
  status_ = WithContext(copy.status(), name);
  return copy.value_or(nullptr);
}

absl::Status WeightLoader::Finish() const {
  ASSAY_RETURN_IF_ERROR(status_);
  const auto left = std::find(taken_.begin(), taken_.end(), false);
  if (left == taken_.end()) return absl::OkStatus();
  return InvalidInput("the model has %d tensor(s) that its architecture does not use, first %s",
                      std::count(left, taken_.end(), false),
                      file_.tensors()[left - taken_.begin()].name);
}

}  // namespace assay
