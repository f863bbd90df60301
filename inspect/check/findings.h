#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "inspect/table.h"

namespace assay {

// What the checks found. Each finding has a topic, a stable word such as "non-finite".
class Findings {
 public:
  // The model is damaged, or will not work as it should.
  template <typename... Args>
  void Fault(const char* topic, const absl::FormatSpec<Args...>& format, const Args&... args) {
    Add(true, topic, absl::StrFormat(format, args...));
  }

  // It is unusual, or could not be checked.
  template <typename... Args>
  void Warn(const char* topic, const absl::FormatSpec<Args...>& format, const Args&... args) {
    Add(false, topic, absl::StrFormat(format, args...));
  }

  int64_t faults() const { return faults_; }
  int64_t warnings() const { return warnings_; }
  const std::string& first_fault() const { return first_fault_; }

  // Faults come first. Of many findings on one topic, the first are listed and the rest counted.
  std::vector<Table> Report() const;

 private:
  struct Topic {
    std::vector<std::string> messages;
    int64_t count = 0;
  };

  void Add(bool is_fault, const char* topic, std::string message);

  std::map<std::pair<bool, std::string>, Topic> topics_;  // By whether they are only warnings.
  std::string first_fault_;
  int64_t faults_ = 0;
  int64_t warnings_ = 0;
};

}  // namespace assay
