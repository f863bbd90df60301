// What an edit changes, for people or as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "edit/edit_plan.h"

namespace assay {

struct EditReport {
  struct Change {
    std::string name;
    std::string before, after;  // Empty where a key is absent.
  };

  struct File {
    std::string path;
    size_t tensors = 0;
    int64_t bytes = 0;
    std::string action = "new";
  };

  std::vector<Change> keys;
  std::vector<Change> tensors;  // Those from another model, with their types.
  std::vector<File> files;
};

// Checks the plan. It has the tensors of `before`, or their replacements, in the same order.
absl::StatusOr<EditReport> DescribeEdit(const GgufReader& before, const EditPlan& plan,
                                        const std::string& path);

std::string FormatEditText(const EditReport& report);
std::string FormatEditJson(const EditReport& report);

}  // namespace assay
