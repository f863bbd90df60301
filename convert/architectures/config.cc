#include "convert/architectures/config.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {

uint32_t Config::Size(absl::string_view key, std::optional<uint32_t> fallback, uint32_t max) const {
  if (json_[key].is_null() && fallback) return *fallback;
  const int64_t size = json_[key].natural().value_or(0);
  if (size >= 1 && size <= max) return size;
  Refuse(key, absl::StrCat("must be a whole number from 1 to ", max));
  return 1;
}

uint32_t Config::Count(absl::string_view key, uint32_t fallback) const {
  if (json_[key].is_null()) return fallback;
  const int64_t count = json_[key].natural().value_or(-1);
  if (count >= 0 && count <= kMaxSize) return count;
  Refuse(key, absl::StrCat("must be a whole number from 0 to ", kMaxSize));
  return 0;
}

double Config::Positive(absl::string_view key, std::optional<double> fallback) const {
  if (json_[key].is_null() && fallback) return *fallback;
  const double number = json_[key].number().value_or(0);
  using Limits = std::numeric_limits<float>;
  if (number >= Limits::min() && number <= Limits::max()) return number;
  Refuse(key, "must be a positive float32");
  return 1;
}

bool Config::Flag(absl::string_view key, bool fallback) const {
  if (!json_[key].is_null() && !json_[key].flag()) Refuse(key, "must be true or false");
  return json_[key].flag().value_or(fallback);
}

std::string Config::Choice(absl::string_view key,
                           std::initializer_list<absl::string_view> choices) const {
  const absl::string_view text = json_[key].text();
  if (std::ranges::find(choices, text) != choices.end()) return std::string(text);
  if (!json_[key].is_null()) {
    Refuse(key, absl::StrCat("only these are supported: ", absl::StrJoin(choices, ", ")));
  }
  return std::string(*choices.begin());
}

std::span<const JsonTree> Config::ForEachLayer(absl::string_view key, size_t layers) const {
  const JsonTree& list = json_[key];
  if (list.items().size() >= layers && !list.is_object()) return list.items().first(layers);
  if (!list.is_null())
    Refuse(key, absl::StrCat("must have an entry for each of ", layers, " layers"));
  return {};
}

void Config::Require(absl::string_view key, bool value) const {
  if (Flag(key, value) != value) Refuse(key, "that is not supported");
}

void Config::Refuse(absl::string_view key, absl::string_view reason) const {
  problems_.push_back(absl::StrCat(
      prefix_, key, " is ", json_.Has(key) ? json_[key].Describe() : "missing", ", but ", reason));
}

}  // namespace assay
