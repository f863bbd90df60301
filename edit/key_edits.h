// Changes to metadata, as the command line asks for them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gguf/metadata.h"

namespace assay {

struct KeyEdits {
  std::vector<std::string> values;    // KEY=[TYPE:]VALUE. With no type, a key keeps its own.
  std::vector<std::string> files;     // KEY=[TYPE:]FILE.
  std::string chat_template;          // A Jinja file, or a .json file whose templates replace all.
  std::vector<std::string> removals;  // Keys, or patterns with * and ?.

  // The files that applying them reads.
  std::vector<std::string> Inputs() const;
};

// An edit that is ambiguous, contradicts another or removes nothing is an error.
absl::Status ApplyKeyEdits(const KeyEdits& edits, Metadata& metadata);

}  // namespace assay
