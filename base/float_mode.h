#pragma once

#include <cfenv>

namespace assay {

// Rounds to nearest and keeps subnormals while it lives, whatever mode the caller had set.
class ScopedDefaultFloatMode {
 public:
  ScopedDefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~ScopedDefaultFloatMode() { std::fesetenv(&saved_); }
  ScopedDefaultFloatMode(const ScopedDefaultFloatMode&) = delete;
  ScopedDefaultFloatMode& operator=(const ScopedDefaultFloatMode&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace assay
