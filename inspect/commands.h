// The work of each gguf-inspect command, from its arguments to its output.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "inspect/describe.h"

namespace assay::inspect {

struct Arguments {
  std::string file;
  std::string other;  // The second file of `diff`, or the reference of `report`.
  std::string tensor;
  std::string key;
  std::string out;
  Sections sections;
  ReadOptions read;
  int first_row = 0;
  int rows = 0;
  int block = -1;
  int context = 0;
  int threads = 0;
  bool part = false;
  bool strict = false;
  bool json = false;
  bool force = false;
};

absl::Status RunDescribe(const Arguments& arguments);
absl::Status RunLayout(const Arguments& arguments);
absl::Status RunBits(const Arguments& arguments);
absl::Status RunMemory(const Arguments& arguments);
absl::Status RunCodebooks(const Arguments& arguments);
absl::Status RunDump(const Arguments& arguments);
absl::Status RunStats(const Arguments& arguments);
absl::Status RunCheck(const Arguments& arguments);
absl::Status RunDiff(const Arguments& arguments);
absl::Status RunReport(const Arguments& arguments);

}  // namespace assay::inspect
