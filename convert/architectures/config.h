#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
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
  Config Section(const std::string& key) const { return {json_[key], problems_, key + "."}; }

  // A key that is missing or null gives the fallback; with none, that is a problem.
  uint32_t Size(absl::string_view key, std::optional<uint32_t> fallback = {},
                uint32_t max = kMaxSize) const;
  double Positive(absl::string_view key, std::optional<double> fallback = {}) const;
  bool Flag(absl::string_view key, bool fallback) const;
  // The first choice is the fallback.
  std::string Choice(absl::string_view key, std::initializer_list<absl::string_view> choices) const;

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
