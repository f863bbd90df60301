#include "runtime/hyperparameters.h"

#include <cmath>
#include <utility>

#include "base/status.h"

namespace assay {

template <typename T>
T Hyperparameters::ValueOr(absl::StatusOr<T> result, T harmless) {
  status_.Update(result.status());
  return std::move(result).value_or(std::move(harmless));
}

Hyperparameters::Hyperparameters(const Metadata& metadata)
    : metadata_(metadata),
      prefix_(ValueOr(metadata.GetString("general.architecture"), std::string())) {}

std::string Hyperparameters::FullKey(absl::string_view key) const {
  return absl::StrCat(prefix_, ".", key);
}

int Hyperparameters::Size(absl::string_view key, std::optional<int> fallback) {
  const std::string name = FullKey(key);
  const auto value =
      ValueOr<int64_t>(fallback ? metadata_.GetInt(name, *fallback) : metadata_.GetInt(name), 1);
  const bool in_range = value >= 1 && value <= kMaxSize;
  Require(in_range, key, absl::StrFormat("is %d, not from 1 to %d", value, kMaxSize));
  return in_range ? static_cast<int>(value) : 1;
}

int Hyperparameters::SizeOrZero(absl::string_view key) {
  return ValueOr<int64_t>(metadata_.GetInt(FullKey(key), 0), 0) == 0 ? 0 : Size(key);
}

float Hyperparameters::Positive(absl::string_view key, std::optional<float> fallback) {
  const std::string name = FullKey(key);
  const auto value = static_cast<float>(
      ValueOr(fallback ? metadata_.GetFloat(name, *fallback) : metadata_.GetFloat(name), 1.0));
  const bool in_range = std::isfinite(value) && value > 0;
  Require(in_range, key, absl::StrFormat("is %g, not a number above zero", value));
  return in_range ? value : 1;
}

std::string Hyperparameters::Text(absl::string_view key, absl::string_view fallback) {
  return ValueOr(metadata_.GetString(FullKey(key), fallback), std::string(fallback));
}

void Hyperparameters::Require(bool holds, absl::string_view key, absl::string_view complaint) {
  if (!holds) status_.Update(InvalidInput("%s %s", FullKey(key), complaint));
}

void Hyperparameters::RequireAbsentOr(absl::string_view key, double neutral) {
  const double value = ValueOr(metadata_.GetFloat(FullKey(key), neutral), neutral);
  Require(value == neutral, key, absl::StrFormat("is %g, which Assay cannot run", value));
}

}  // namespace assay
