#include "tests/support/status_matchers.h"

#include "absl/strings/match.h"

namespace assay {

testing::AssertionResult IsErrorWith(const absl::Status& status, absl::string_view text) {
  if (!status.ok() && absl::StrContains(status.message(), text)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected an error with \"" << text << "\", got " << status;
}

testing::AssertionResult IsSuccess(const absl::Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

}  // namespace assay
