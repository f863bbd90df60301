#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace assay {

struct ToolResult {
  int exit_code = -1;  // 128 plus the signal's number if one ended it.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const ToolResult& result);

// Runs a program from the build's bin/, such as "gguf-inspect", with no shell in between. List it
// under TOOLS in assay_test(). `environment` holds NAME=VALUE entries to add.
ToolResult RunTool(const std::string& tool, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});

}  // namespace assay
