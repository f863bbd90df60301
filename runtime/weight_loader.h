#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/arena.h"
#include "runtime/model_file.h"

namespace assay {

// A matrix with its bias, if the file has one.
struct Linear {
  Matrix matrix;
  const float* bias = nullptr;
};

inline Projection Into(float* out, const Linear& linear, Combine combine = Combine::kReplace,
                       Activation activation = Activation::kNone) {
  return {linear.matrix, linear.bias, activation, combine, out, linear.matrix.rows};
}

// Some consecutive members of a stack.
struct Members {
  int of = 0;
  int first = 0;
  int count = 0;

  static Members All(int count) { return {count, 0, count}; }
};

// Checks a file's tensors against the shapes that an architecture expects, and puts them on a back
// end. After the first fault it returns harmless results; Finish() reports it.
class WeightLoader {
 public:
  WeightLoader(const ModelFile& file, Arena& arena);

  bool ok() const { return status_.ok() && arena_.status().ok(); }
  absl::Status status() const { return status_.ok() ? arena_.status() : status_; }
  const ModelFile& file() const { return file_; }
  Arena& arena() const { return arena_; }
  bool Has(const std::string& name) const { return indices_.contains(name); }

  // The number of rows, or 1 after a fault.
  int Rows(const std::string& name);

  // These take a name without ".weight".
  Matrix LoadTable(const std::string& stem, int columns, int rows, bool multiplied = false);
  Linear LoadLinear(const std::string& stem, int columns, int rows);
  // `rows` are those of one member. Its codebooks, if any, are freed before its weights. A range
  // of no members loads nothing, and gives just the type and the shape.
  Matrix LoadStack(const std::string& stem, int columns, int rows, Members members);
  // A centered norm has a bias too.
  Norm LoadNorm(const std::string& stem, int size, float epsilon, bool centered = false);

  // Decoded, in host memory or the back end's.
  std::vector<float> ReadFloats(const std::string& name, int columns, int rows = 1);
  const float* LoadFloats(const std::string& name, int columns, int rows = 1);

  // Each must be from zero and below `end`.
  const int32_t* LoadIndices(const std::string& name, int columns, int rows, int end);

  // For tensors that cannot affect a result: all whose names start with `prefix`.
  void Ignore(const std::string& prefix);

  // A tensor that nothing asked for is an error too: running without it would be wrong.
  absl::Status Finish() const;

 private:
  struct Stored {
    const TensorInfo* info;
    Matrix matrix;
  };

  std::optional<size_t> Find(const std::string& name);
  std::optional<Stored> Take(const std::string& name, int columns, int64_t rows);
  bool Accept(const Stored& stored, bool usable);
  bool Read(const Stored& stored, std::span<std::byte> out);
  Matrix Place(const Stored& stored, bool multiplied);
  const MixLevels* LoadLevels(const TensorInfo& tensor, Members members);

  ModelFile file_;
  std::span<const TensorInfo> tensors_;
  std::map<absl::string_view, size_t> indices_;
  Arena& arena_;
  std::vector<bool> taken_;
  absl::Status status_;
};

}  // namespace assay
