#include "runtime/hyperparameters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/shortest.h"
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

std::string Hyperparameters::Note(absl::string_view key,
                                  const std::optional<std::string>& fallback) {
  auto& [name, noted] = *keys_read_.try_emplace(FullKey(key), fallback).first;
  if (noted != fallback) noted.reset();
  return name;
}

int Hyperparameters::Size(absl::string_view key, std::optional<int> fallback) {
  const std::string name = fallback ? Note(key, Shortest(*fallback)) : Note(key);
  const auto value =
      ValueOr<int64_t>(fallback ? metadata_.GetInt(name, *fallback) : metadata_.GetInt(name), 1);
  const bool in_range = value >= 1 && value <= kMaxSize;
  Require(in_range, key, absl::StrFormat("is %d, not from 1 to %d", value, kMaxSize));
  return in_range ? static_cast<int>(value) : 1;
}

int Hyperparameters::Layers() {
  const int layers = Size("block_count");
  RequireAtMost("block_count", layers, kMaxLayers);
  return std::min(layers, kMaxLayers);
}

int Hyperparameters::ContextLength(std::optional<int> fallback) {
  const KeysRead before = keys_read_;
  const int length = Size("context_length", fallback);
  keys_read_ = before;
  return length;
}

int Hyperparameters::SizeOrZero(absl::string_view key) {
  return ValueOr<int64_t>(metadata_.GetInt(Note(key, "0"), 0), 0) == 0 ? 0 : Size(key);
}

float Hyperparameters::Positive(absl::string_view key, std::optional<float> fallback) {
  const std::string name = fallback ? Note(key, Shortest(*fallback)) : Note(key);
  const auto value = static_cast<float>(
      ValueOr(fallback ? metadata_.GetFloat(name, *fallback) : metadata_.GetFloat(name), 1.0));
  const bool in_range = std::isfinite(value) && value > 0;
  Require(in_range, key, absl::StrFormat("is %g, not a number above zero", value));
  return in_range ? value : 1;
}

float Hyperparameters::PositiveOrZero(absl::string_view key) {
  return ValueOr(metadata_.GetFloat(Note(key, "0"), 0), 0.0) == 0 ? 0 : Positive(key);
}

bool Hyperparameters::Flag(absl::string_view key, bool fallback) {
  return ValueOr(metadata_.GetBool(Note(key, fallback ? "true" : "false"), fallback), fallback);
}

template <typename T>
void Hyperparameters::FitToLayers(absl::string_view key, size_t layers, std::vector<T>& values) {
  Require(values.size() >= layers, key,
          absl::StrFormat("has %d values, but there are %d layers", values.size(), layers));
  values.resize(layers, 1);
}

std::vector<int> Hyperparameters::PerLayer(absl::string_view key, int layers, int least) {
  const std::string name = Note(key);
  const Value* stored = metadata_.Find(name);
  const Array* array = stored != nullptr ? std::get_if<Array>(stored) : nullptr;
  if (array == nullptr)
    return std::vector(layers, least == 0 && stored != nullptr ? SizeOrZero(key) : Size(key));
  std::vector<int64_t> values;
  if (const auto* flags = std::get_if<std::vector<bool>>(&array->items)) {
    values.assign(flags->begin(), flags->end());
  } else {
    values = ValueOr(metadata_.GetInts(name), {});
  }
  FitToLayers(key, layers, values);
  for (int64_t& value : values) {
    const bool in_range = value >= least && value <= kMaxSize;
    Require(in_range, key, absl::StrFormat("holds %d, not from %d to %d", value, least, kMaxSize));
    if (!in_range) value = 1;
  }
  return {values.begin(), values.end()};
}

std::vector<float> Hyperparameters::FloatPerLayer(absl::string_view key,
                                                  std::vector<float> fallback) {
  const Value* stored = metadata_.Find(Note(key));
  if (stored == nullptr) return fallback;
  if (!std::holds_alternative<Array>(*stored))
    return std::vector(fallback.size(), PositiveOrZero(key));
  std::vector<float> values = ValueOr(metadata_.GetFloats(FullKey(key)), {});
  FitToLayers(key, fallback.size(), values);
  for (const float value : values) {
    Require(value >= 0, key, absl::StrFormat("holds %g, not a number from zero up", value));
  }
  return values;
}

std::string Hyperparameters::Text(absl::string_view key, absl::string_view fallback) {
  return ValueOr(metadata_.GetString(Note(key, std::string(fallback)), fallback),
                 std::string(fallback));
}

void Hyperparameters::Require(bool holds, absl::string_view key, absl::string_view complaint) {
  if (!holds) status_.Update(InvalidInput("%s %s", FullKey(key), complaint));
}

void Hyperparameters::RequireAtMost(absl::string_view key, int value, int limit) {
  Require(value <= limit, key, absl::StrFormat("is %d, above the limit of %d", value, limit));
}

void Hyperparameters::RequireAbsentOr(absl::string_view key, double neutral) {
  const double value = ValueOr(metadata_.GetFloat(Note(key, Shortest(neutral)), neutral), neutral);
  Require(value == neutral, key, absl::StrFormat("is %g, which Assay cannot run", value));
}

}  // namespace assay
