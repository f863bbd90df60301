#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"

namespace assay {

// Reads the keys under a model's architecture prefix. A fault gives a harmless value and is kept
// in status(), so that a list of keys reads as a list.
class Hyperparameters {
 public:
  // Far above real models, and low enough that sums of a few sizes fit an int.
  static constexpr int kMaxSize = 1 << 24;

  explicit Hyperparameters(const Metadata& metadata);

  const absl::Status& status() const { return status_; }

  // From 1 to kMaxSize.
  int Size(absl::string_view key, std::optional<int> fallback = std::nullopt);
  // Zero if the key is absent.
  int SizeOrZero(absl::string_view key);
  // Finite and above zero.
  float Positive(absl::string_view key, std::optional<float> fallback = std::nullopt);
  std::string Text(absl::string_view key, absl::string_view fallback);

  // Records "<key> <complaint>" unless `holds`.
  void Require(bool holds, absl::string_view key, absl::string_view complaint);

  // For a setting that changes results and that the runtime does not apply.
  void RequireAbsentOr(absl::string_view key, double neutral);

 private:
  std::string FullKey(absl::string_view key) const;

  template <typename T>
  T ValueOr(absl::StatusOr<T> result, T harmless);

  const Metadata& metadata_;
  absl::Status status_;
  std::string prefix_;
};

}  // namespace assay
