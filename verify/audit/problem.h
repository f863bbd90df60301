#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace assay::audit {

struct Problem {
  enum class Kind {
    // No usable reply came.
    kUnreachable,
    kHang,
    kDropped,
    kErrorReply,
    kMalformed,
    // A reply came, and is wrong.
    kEmpty,
    kWrongToken,
    kEarlyEnd,
    kOverlong,
    kDrift,
    kOtherPrompt,
    kOtherModel,
    kUnstable,
    kChanged,
  };

  Kind kind;
  std::string message;
  std::optional<int> position;  // Counted from the prompt's first token.
  std::optional<double> margin;

  bool is_fault_of_server() const { return kind <= Kind::kMalformed; }

  // Further requests would only meet the same.
  bool ends_audit() const { return kind <= Kind::kHang; }

  absl::string_view name() const {
    constexpr absl::string_view kNames[] = {"unreachable", "hang",   "dropped",      "error-reply",
                                            "malformed",   "empty",  "wrong-token",  "early-end",
                                            "overlong",    "drift",  "other-prompt", "other-model",
                                            "unstable",    "changed"};
    return kNames[static_cast<int>(kind)];
  }
};

}  // namespace assay::audit
