#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gguf/reader.h"
#include "runtime/arena.h"

namespace assay {

// A matrix with its bias, if the file has one.
struct Linear {
  Matrix matrix;
  const float* bias = nullptr;
};

// Checks a file's tensors against the shapes that an architecture expects, and puts them on a back
// end. After the first fault it returns empty results; Finish() reports it.
class WeightLoader {
 public:
  WeightLoader(const GgufReader& file, Arena& arena);

  bool ok() const { return status_.ok(); }
  bool Has(const std::string& name) const { return file_.FindTensor(name).has_value(); }

  // The number of rows, or 1 after a fault.
  int Rows(const std::string& name);

  // These take a name without ".weight".
  Matrix LoadMatrix(const std::string& stem, int columns, int rows, bool multiplied = true);
  Linear LoadLinear(const std::string& stem, int columns, int rows);
  // A centered norm has a bias too.
  Norm LoadNorm(const std::string& stem, int size, float epsilon, bool centered);

  // A vector in host memory.
  std::vector<float> ReadVector(const std::string& name, int size);

  // A tensor that nothing asked for is an error too: running without it would be wrong.
  absl::Status Finish() const;

 private:
  std::optional<size_t> Find(const std::string& name);
  std::optional<Matrix> Take(const std::string& name, int columns, int rows);
  const float* LoadVector(const std::string& name, int size);

  const GgufReader& file_;
  Arena& arena_;
  std::vector<bool> taken_;
  absl::Status status_;
};

}  // namespace assay
