#include "runtime/weight_loader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "kernels/arithmetic/mix.h"
#include "kernels/blocks/block_types.h"
#include "kernels/decode.h"
#include "kernels/math/narrow.h"
#include "runtime/hyperparameters.h"

namespace assay {
namespace {

bool HasFiniteLevels(const MixCodebooks& codebooks) {
  const auto finite = [](uint16_t level) { return IsFinite(BrainToFloat(level)); };
  return codebooks.mode == MixCodebooks::Mode::kFixed ||
         (std::ranges::all_of(codebooks.levels[0], finite) &&
          std::ranges::all_of(codebooks.levels[1], finite));
}

}  // namespace

WeightLoader::WeightLoader(const ModelFile& file, Arena& arena)
    : file_(file), tensors_(file.source->tensors()), arena_(arena), taken_(tensors_.size()) {
  for (size_t i = 0; i < tensors_.size(); ++i) indices_.emplace(tensors_[i].name, i);
}

std::optional<size_t> WeightLoader::Find(const std::string& name) {
  if (!ok()) return std::nullopt;
  if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
  status_ = InvalidInput("the model lacks the tensor %s", name);
  return std::nullopt;
}

int WeightLoader::Rows(const std::string& name) {
  const std::optional<size_t> index = Find(name);
  if (!index) return 1;
  const int64_t rows = tensors_[*index].rows();
  if (rows >= 1 && rows <= Hyperparameters::kMaxSize) return static_cast<int>(rows);
  status_ = InvalidInput("%s has %d rows, not from 1 to %d", name, rows, Hyperparameters::kMaxSize);
  return 1;
}

std::optional<WeightLoader::Stored> WeightLoader::Take(const std::string& name, int columns,
                                                       int64_t rows) {
  const std::optional<size_t> index = Find(name);
  if (!index) return std::nullopt;
  taken_[*index] = true;
  const TensorInfo& tensor = tensors_[*index];
  if (tensor.columns() != columns || tensor.rows() != rows) {
    status_ = InvalidInput("%s has the shape [%s], but the model's metadata calls for [%d, %d]",
                           name, absl::StrJoin(tensor.shape, ", "), columns, rows);
    return std::nullopt;
  }
  Stored stored = {&tensor, {tensor.type, static_cast<int>(rows), columns}};
  stored.matrix.tensor = static_cast<int>(*index);
  if (file_.mapped == nullptr) return stored;
  const auto bytes = file_.mapped->TensorBytes(*index);
  status_ = bytes.status();
  if (!ok()) return std::nullopt;
  stored.matrix.file_rows = bytes->data();
  return stored;
}

bool WeightLoader::Accept(const Stored& stored, bool usable) {
  if (usable) return true;
  status_ = InvalidInput("%s is %s, which Assay cannot run", stored.info->name,
                         TypeName(stored.info->type));
  return false;
}

bool WeightLoader::Read(const Stored& stored, std::span<std::byte> out) {
  status_ = file_.source->ReadRows(stored.matrix.tensor, 0, out);
  return ok();
}

Matrix WeightLoader::Place(const Stored& stored, bool multiplied) {
  absl::StatusOr<LoadedMatrix> loaded = arena_.backend().Load(stored.matrix, multiplied);
  status_ = WithContext(loaded.status(), stored.info->name);
  if (!ok()) return {};
  arena_.Keep(std::move(loaded->storage));
  return loaded->matrix;
}

const MixLevels* WeightLoader::LoadLevels(const TensorInfo& tensor, Members members) {
  // A matrix that is used in groups of rows has one pair of codebooks for them all.
  const bool shared = tensor.codebooks.size() == 1 && tensor.shape.size() == 2;
  if (!shared && std::ssize(tensor.codebooks) != members.of) {
    status_ = InvalidInput("%s is %s, but has %d codebook pairs and not %d", tensor.name,
                           TypeName(tensor.type), tensor.codebooks.size(), members.of);
    return nullptr;
  }
  std::vector<MixLevels> levels;
  for (int member = members.first; member < members.first + members.count; ++member) {
    const MixCodebooks& codebooks = tensor.codebooks[shared ? 0 : member];
    if (!HasFiniteLevels(codebooks)) {
      status_ = InvalidInput("%s has a level that is not finite, in codebook pair %d", tensor.name,
                             member);
      return nullptr;
    }
    levels.push_back(ToMixLevels(tensor.type, codebooks));
  }
  return arena_.Copy(levels);
}

Matrix WeightLoader::LoadTable(const std::string& stem, int columns, int rows, bool multiplied) {
  const std::optional<Stored> stored = Take(stem + ".weight", columns, rows);
  return stored && Accept(*stored, CanRun(stored->info->type)) ? Place(*stored, multiplied)
                                                               : Matrix{};
}

Matrix WeightLoader::LoadStack(const std::string& stem, int columns, int rows, Members members) {
  std::optional<Stored> stored = Take(stem + ".weight", columns, int64_t{rows} * members.of);
  if (!stored || !Accept(*stored, ProductBlocks::Has(stored->info->type))) return {};
  stored->matrix.rows = rows;
  stored->matrix.members = members.count;
  if (members.count == 0) return stored->matrix;
  if (members.first > 0)
    stored->matrix.file_rows += stored->info->row_bytes() * rows * members.first;
  Matrix matrix = Place(*stored, true);
  if (ok() && IsMix(matrix.type)) matrix.levels = LoadLevels(*stored->info, members);
  return matrix;
}

Linear WeightLoader::LoadLinear(const std::string& stem, int columns, int rows) {
  const std::string bias = stem + ".bias";
  return {LoadStack(stem, columns, rows, Members::All(1)),
          Has(bias) ? LoadFloats(bias, rows) : nullptr};
}

Norm WeightLoader::LoadNorm(const std::string& stem, int size, float epsilon, bool centered) {
  return {.weight = LoadFloats(stem + ".weight", size),
          .bias = centered ? LoadFloats(stem + ".bias", size) : nullptr,
          .epsilon = epsilon,
          .centered = centered};
}

std::vector<float> WeightLoader::ReadFloats(const std::string& name, int columns, int rows) {
  const std::optional<Stored> stored = Take(name, columns, rows);
  if (!stored || !Accept(*stored, CanRun(stored->info->type))) return {1};
  std::vector<std::byte> bytes(stored->info->bytes());
  if (!Read(*stored, bytes)) return {1};
  std::vector<float> values(stored->info->elements());
  Decode(stored->matrix.type, bytes.data(), values);
  return values;
}

const float* WeightLoader::LoadFloats(const std::string& name, int columns, int rows) {
  const std::vector<float> values = ReadFloats(name, columns, rows);
  return ok() ? arena_.Copy(values) : nullptr;
}

const int32_t* WeightLoader::LoadIndices(const std::string& name, int columns, int rows, int end) {
  const std::optional<Stored> stored = Take(name, columns, rows);
  if (!stored || !Accept(*stored, stored->info->type == TensorType::kI32)) return nullptr;
  std::vector<int32_t> indices(stored->info->elements());
  if (!Read(*stored, std::as_writable_bytes(std::span(indices)))) return nullptr;
  const auto stray = std::ranges::find_if(indices, [&](int32_t i) { return i < 0 || i >= end; });
  if (stray == indices.end()) return arena_.Copy(indices);
  status_ = InvalidInput("%s holds %d, which is not from 0 to %d", name, *stray, end - 1);
  return nullptr;
}

void WeightLoader::Ignore(const std::string& prefix) {
  for (size_t i = 0; i < taken_.size(); ++i) {
    if (absl::StartsWith(tensors_[i].name, prefix)) taken_[i] = true;
  }
}

absl::Status WeightLoader::Finish() const {
  ASSAY_RETURN_IF_ERROR(status());
  const auto left = std::find(taken_.begin(), taken_.end(), false);
  if (left == taken_.end()) return absl::OkStatus();
  return InvalidInput("the model has %d tensor(s) that its architecture does not use, first %s",
                      std::count(left, taken_.end(), false), tensors_[left - taken_.begin()].name);
}

}  // namespace assay
