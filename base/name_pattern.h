#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

struct pcre2_real_code_8;

namespace assay {

// A regular expression that may match any part of a tensor's name, in any letter case.
class NamePattern {
 public:
  static absl::StatusOr<NamePattern> Compile(const std::string& expression);

  // Fails for an expression that backtracks without end.
  absl::StatusOr<bool> Matches(const std::string& name) const;

 private:
  NamePattern() = default;

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace assay
