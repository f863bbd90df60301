// The subcommands of gguf-edit.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "edit/key_edits.h"
#include "edit/parts.h"
#include "edit/splice.h"

namespace assay {

struct EditArguments {
  std::string input;
  std::string donor;
  std::string output;
  std::vector<std::string> words;  // Of set and remove: the output, unless in place, and the edits.
  std::string byte_order;
  KeyEdits keys;
  PartLimits limits;
  SpliceChoice choice;
  bool in_place = false;
  bool keep_split = false;
  bool pad = false;
  bool dry_run = false;
  bool force = false;
  bool json = false;
};

absl::Status RunSet(EditArguments arguments);
absl::Status RunRemove(EditArguments arguments);
absl::Status RunSplit(const EditArguments& arguments);
absl::Status RunMerge(const EditArguments& arguments);
absl::Status RunSplice(const EditArguments& arguments);
absl::Status RunEndian(const EditArguments& arguments);

}  // namespace assay
