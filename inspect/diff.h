// How one model differs from another, which is its reference.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "inspect/input.h"
#include "inspect/moments.h"
#include "inspect/table.h"

namespace assay {

struct TensorChange {
  enum class Kind { kSame, kChanged, kReshaped, kRemoved, kAdded, kUnread };

  Kind kind = Kind::kSame;
  std::optional<size_t> a, b;      // Indices into each model's tensors.
  std::optional<ErrorSums> error;  // For kChanged, if both have values.
};

// The reference's tensors in order, then those that only `b` has. The data of a remote model is
// not read, so tensors of the same type and shape are then kUnread.
absl::StatusOr<std::vector<TensorChange>> CompareTensors(const Input& a, const Input& b,
                                                         ThreadPool& pool);

struct DiffReport {
  std::vector<Table> tables;  // They list only what differs.
  bool differs = false;
};

absl::StatusOr<DiffReport> Diff(const Input& a, const Input& b, ThreadPool& pool);

}  // namespace assay
