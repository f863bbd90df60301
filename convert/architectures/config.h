#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "convert/json_tree.h"

namespace assay {

// Reads config.json. A bad value is noted and a harmless one returned, so that an architecture
// reads like a list and the user hears of every problem at once.
class Config {
 public:
  static constexpr uint32_t kMaxSize = 1 << 30;

  Config(const JsonTree& json, std::vector<std::string>& problems, std::string prefix = "")
      : json_(json), problems_(problems), prefix_(std::move(prefix)) {}

  const JsonTree& json() const { return json_; }
  Config Section(const std::string& key) const {
    return {json_[key], problems_, prefix_ + key + "."};
  }

  // A key that is missing or null gives the fallback; with none, that is a problem.
  uint32_t Size(absl::string_view key, std::optional<uint32_t> fallback = {},
                uint32_t max = kMaxSize) const;
  uint32_t Count(absl::string_view key, uint32_t fallback) const;  // A size, or zero.
  double Positive(absl::string_view key, std::optional<double> fallback = {}) const;
  bool Flag(absl::string_view key, bool fallback) const;
  // The first choice is the fallback.
  std::string Choice(absl::string_view key, std::initializer_list<absl::string_view> choices) const;

  // A list's first entries, one for each layer. Empty if the key is missing or null.
  std::span<const JsonTree> ForEachLayer(absl::string_view key, size_t layers) const;

  // The flag must be missing or have this value.
  void Require(absl::string_view key, bool value) const;

  // Notes "KEY is VALUE, but REASON".
  void Refuse(absl::string_view key, absl::string_view reason) const;

 private:
  const JsonTree& json_;
  std::vector<std::string>& problems_;
  std::string prefix_;
};

}  // namespace assay
