// For each matrix of a model, the sums of its squared inputs by column.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/imatrix.h"
#include "gguf/reader.h"
#include "kernels/ops.h"

namespace assay::measure {

// Squares are exact in float64, and each column adds its rows in the order given. So the sums are
// the same for any batches and threads, as long as each expert's rows come in the text's order.
class InputSquares {
 public:
  InputSquares(const GgufReader& file, ThreadPool& pool) : file_(file), pool_(pool) {}

  // The matrix that makes the logits, which may be the token table.
  bool IsOutput(const Matrix& matrix) const;

  // `input` is in host memory, and its norm has been applied.
  void Add(const ProjectionInput& input, std::span<const Projection> projections);

  // Gives the entries alone. A sum that float32 cannot hold is an error.
  absl::StatusOr<Imatrix> Finish() &&;

 private:
  struct Sums {
    std::vector<double> squares;  // [expert][column]
    std::vector<int64_t> counts;
  };

  const GgufReader& file_;
  ThreadPool& pool_;
  // By the tensors that share the input, such as a layer's query, key and value.
  std::map<std::vector<size_t>, Sums> sums_;
};

}  // namespace assay::measure
