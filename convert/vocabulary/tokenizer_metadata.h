#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "convert/checkpoint_files.h"
#include "gguf/metadata.h"

namespace assay {

// Sets every `tokenizer.` key, for an embedding of `rows` tokens. `notes` gets what the user should
// hear of, such as a checkpoint without a tokenizer.
absl::Status AddTokenizerMetadata(CheckpointFiles& files, const JsonTree& config, uint32_t rows,
                                  Metadata& metadata, std::vector<std::string>& notes);

// Gives the pre-tokenizer this name, if it is one of its names.
void PreferPreTokenizerName(const std::string& name, Metadata& metadata);

}  // namespace assay
