#pragma once

#include "absl/status/status.h"
#include "convert/checkpoint_files.h"
#include "gguf/metadata.h"

namespace assay {

// Template files take priority over `settings`, which is tokenizer_config.json.
absl::Status AddChatTemplates(CheckpointFiles& files, const JsonTree& settings, Metadata& metadata);

}  // namespace assay
