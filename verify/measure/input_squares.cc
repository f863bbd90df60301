#include "verify/measure/input_squares.h"

#include <algorithm>
#include <cfloat>
#include <set>

#include "base/float_mode.h"
#include "base/status.h"
#include "kernels/portable.h"

namespace assay::measure {
namespace {

constexpr int kColumnsPerTask = 256;

void AddSquares(const float* values, int count, double* sums) {
  for (int i = 0; i < count; ++i) sums[i] += double{values[i]} * values[i];
}

}  // namespace

bool InputSquares::IsOutput(const Matrix& matrix) const {
  const std::string& name = file_.tensors()[matrix.tensor].name;
  return name == "output.weight" || name == "token_embd.weight";
}

void InputSquares::Add(const ProjectionInput& input, std::span<const Projection> projections) {
  // A set, since Gemma 4 may use its keys' matrix for the values too.
  std::set<size_t> tensors;
  for (const Projection& each : projections) tensors.insert(each.matrix.tensor);

  // An owner may have only a range of the experts. The groups of DeepSeek V4's attn_output_a are
  // one matrix in the file, for which quantizers take one row of sums.
  const Matrix& matrix = projections.front().matrix;
  const int64_t offset = matrix.file_rows - file_.TensorBytes(matrix.tensor)->data();
  const TensorInfo& info = file_.tensors()[matrix.tensor];
  const bool routed = input.routes.members != nullptr;
  const int64_t experts = routed ? info.rows() / matrix.rows : 1;
  const int64_t first_expert = routed ? offset / (info.row_bytes() * matrix.rows) : 0;

  Sums& sums = sums_[{tensors.begin(), tensors.end()}];
  sums.squares.resize(experts * input.columns);
  sums.counts.resize(experts);
  std::vector<std::pair<const float*, double*>> rows;
  for (int row = 0; row < input.output_rows(); ++row) {
    const int member = input.MemberOf(row);
    if (member < 0 || member >= matrix.members) continue;
    const int64_t expert = routed ? first_expert + member : 0;
    ++sums.counts[expert];
    rows.emplace_back(input.Row(row), &sums.squares[expert * input.columns]);
  }
  pool_.ParallelFor(DivideUp(input.columns, kColumnsPerTask), [&](int64_t task, int /*worker*/) {
    const int first = static_cast<int>(task) * kColumnsPerTask;
    const int count = std::min(kColumnsPerTask, input.columns - first);
    for (const auto& [values, squares] : rows) AddSquares(values + first, count, squares + first);
  });
}

absl::StatusOr<Imatrix> InputSquares::Finish() && {
  const ScopedDefaultFloatMode float_mode;
  Imatrix imatrix;
  const auto add = [](const auto& from, std::vector<float>& to) {
    to.resize(from.size());
    for (size_t i = 0; i < to.size(); ++i) to[i] += static_cast<float>(from[i]);
  };
  for (; !sums_.empty(); sums_.erase(sums_.begin())) {
    const auto& [tensors, sums] = *sums_.begin();
    const bool fits = std::ranges::all_of(sums.squares, [](double sum) { return sum <= FLT_MAX; });
    for (const size_t tensor : tensors) {
      const std::string& name = file_.tensors()[tensor].name;
      if (!fits) return InvalidInput("the inputs of %s are not finite, or far too large", name);
      add(sums.squares, imatrix.entries[name].sums);
      add(sums.counts, imatrix.entries[name].counts);
    }
  }
  return imatrix;
}

}  // namespace assay::measure
