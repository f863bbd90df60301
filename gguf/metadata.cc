#include "gguf/metadata.h"

#include <optional>
#include <type_traits>

#include "base/status.h"

namespace assay {
namespace {

// Whether a `From` may be read as a `To`.
template <typename From, typename To>
constexpr bool kReadsAs =
    !std::is_same_v<From, bool> &&
    (std::is_integral_v<To> ? std::is_integral_v<From> : std::is_arithmetic_v<From>);

template <typename To, typename From>
bool Fits(From number) {
  if constexpr (std::is_integral_v<To>) return std::in_range<To>(number);
  return true;
}

template <typename To>
std::optional<To> AsNumber(const Value& value) {
  return std::visit(
      []<typename From>(const From& number) -> std::optional<To> {
        if constexpr (kReadsAs<From, To>) {
          if (Fits<To>(number)) return static_cast<To>(number);
        }
        return std::nullopt;
      },
      value);
}

template <typename To>
std::optional<std::vector<To>> AsNumbers(const Value& value) {
  const auto* array = std::get_if<Array>(&value);
  if (array == nullptr) return std::nullopt;
  return std::visit(
      []<typename List>(const List& list) -> std::optional<std::vector<To>> {
        if constexpr (kReadsAs<typename List::value_type, To>) {
          for (const auto number : list) {
            if (!Fits<To>(number)) return std::nullopt;
          }
          return std::vector<To>(list.begin(), list.end());
        }
        return std::nullopt;
      },
      array->items);
}

template <typename T>
std::optional<T> AsExactly(const Value& value) {
  const T* held = std::get_if<T>(&value);
  return held == nullptr ? std::nullopt : std::optional(*held);
}

std::optional<const StringArray*> AsStrings(const Value& value) {
  const auto* array = std::get_if<Array>(&value);
  const auto* strings = array == nullptr ? nullptr : std::get_if<StringArray>(&array->items);
  return strings == nullptr ? std::nullopt : std::optional(strings);
}

template <typename T>
absl::StatusOr<T> Get(const Metadata& metadata, absl::string_view key, absl::string_view expected,
                      std::optional<T> (*convert)(const Value&)) {
  const Value* value = metadata.Find(key);
  if (value == nullptr) return InvalidInput("the metadata key %s is missing", key);
  std::optional<T> result = convert(*value);
  if (!result) {
    return InvalidInput("the metadata key %s must be %s, but is %s", key, expected,
                        ValueTypeName(*value));
  }
  return *std::move(result);
}

}  // namespace

bool Metadata::Entry::operator==(const Entry& other) const {
  return key == other.key && value == other.value;
}

const Value* Metadata::Find(absl::string_view key) const {
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : &entries_[found->second].value;
}

absl::StatusOr<int64_t> Metadata::GetInt(absl::string_view key) const {
  return Get(*this, key, "an integer below 2^63", AsNumber<int64_t>);
}

absl::StatusOr<double> Metadata::GetFloat(absl::string_view key) const {
  return Get(*this, key, "a number", AsNumber<double>);
}

absl::StatusOr<bool> Metadata::GetBool(absl::string_view key) const {
  return Get(*this, key, "a bool", AsExactly<bool>);
}

absl::StatusOr<std::string> Metadata::GetString(absl::string_view key) const {
  return Get(*this, key, "a string", AsExactly<std::string>);
}

absl::StatusOr<std::vector<int64_t>> Metadata::GetInts(absl::string_view key) const {
  return Get(*this, key, "an array of integers below 2^63", AsNumbers<int64_t>);
}

absl::StatusOr<std::vector<float>> Metadata::GetFloats(absl::string_view key) const {
  return Get(*this, key, "an array of numbers", AsNumbers<float>);
}

absl::StatusOr<const StringArray*> Metadata::GetStrings(absl::string_view key) const {
  return Get(*this, key, "an array of strings", AsStrings);
}

absl::StatusOr<int64_t> Metadata::GetInt(absl::string_view key, int64_t fallback) const {
  return Has(key) ? GetInt(key) : fallback;
}

absl::StatusOr<double> Metadata::GetFloat(absl::string_view key, double fallback) const {
  return Has(key) ? GetFloat(key) : fallback;
}

absl::StatusOr<bool> Metadata::GetBool(absl::string_view key, bool fallback) const {
  return Has(key) ? GetBool(key) : fallback;
}

absl::StatusOr<std::string> Metadata::GetString(absl::string_view key,
                                                absl::string_view fallback) const {
  return Has(key) ? GetString(key) : std::string(fallback);
}

void Metadata::Set(absl::string_view key, Value value) {
  const auto [found, is_new] = positions_.try_emplace(key, entries_.size());
  if (is_new) entries_.push_back({.key = std::string(key)});
  entries_[found->second].value = std::move(value);
}

bool Metadata::Remove(absl::string_view key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return false;
  const size_t position = found->second;
  positions_.erase(found);
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(position));
  for (size_t i = position; i < entries_.size(); ++i) positions_[entries_[i].key] = i;
  return true;
}

}  // namespace assay
