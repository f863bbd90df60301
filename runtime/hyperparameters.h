#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"
#include "runtime/keys_read.h"

namespace assay {

// Reads the keys under a model's architecture prefix. A fault gives a harmless value and is kept
// in status(), so that a list of keys reads as a list.
class Hyperparameters {
 public:
  // Far above real models, and low enough that sums of a few sizes fit an int.
  static constexpr int kMaxSize = 1 << 24;
  static constexpr int kMaxLayers = 4096;

  explicit Hyperparameters(const Metadata& metadata);

  const absl::Status& status() const { return status_; }

  const KeysRead& keys_read() const { return keys_read_; }

  bool Has(absl::string_view key) { return metadata_.Has(Note(key)); }

  int Layers();
  // It does not count as read, so it may limit sequences but must shape no result.
  int ContextLength(std::optional<int> fallback = std::nullopt);
  // From 1 to kMaxSize.
  int Size(absl::string_view key, std::optional<int> fallback = std::nullopt);
  // Zero if the key is absent.
  int SizeOrZero(absl::string_view key);
  // Finite and above zero.
  float Positive(absl::string_view key, std::optional<float> fallback = std::nullopt);
  float PositiveOrZero(absl::string_view key);
  bool Flag(absl::string_view key, bool fallback);
  std::string Text(absl::string_view key, absl::string_view fallback);

  // From one value for all layers, or from an array with at least one for each.
  std::vector<int> PerLayer(absl::string_view key, int layers, int least = 1);
  std::vector<float> FloatPerLayer(absl::string_view key, std::vector<float> fallback);

  // Records "<key> <complaint>" unless `holds`.
  void Require(bool holds, absl::string_view key, absl::string_view complaint);

  void RequireAtMost(absl::string_view key, int value, int limit);

  // For a setting that changes results and that the runtime does not apply.
  void RequireAbsentOr(absl::string_view key, double neutral);

 private:
  std::string FullKey(absl::string_view key) const;

  // Counts the key as read, and gives its full name.
  std::string Note(absl::string_view key,
                   const std::optional<std::string>& fallback = std::nullopt);

  template <typename T>
  T ValueOr(absl::StatusOr<T> result, T harmless);

  template <typename T>
  void FitToLayers(absl::string_view key, size_t layers, std::vector<T>& values);

  const Metadata& metadata_;
  absl::Status status_;
  std::string prefix_;
  KeysRead keys_read_;
};

}  // namespace assay
