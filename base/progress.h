#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "absl/strings/string_view.h"

namespace assay {

// A bar on standard error that is erased at the end. A log gets a plain line now and then instead.
class ProgressBar {
 public:
  ProgressBar(absl::string_view label, int64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Thread-safe.
  void Advance(int64_t amount);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string label_;
  const int64_t total_;
  const bool on_terminal_;
  const Clock::time_point start_ = Clock::now();
  std::atomic<int64_t> done_ = 0;
  std::mutex drawing_;
  Clock::time_point last_drawn_ = start_;
};

}  // namespace assay
