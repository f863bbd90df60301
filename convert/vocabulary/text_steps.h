// Identifies what tokenizer.json does to a text before and after it is merged into tokens.
#pragma once

#include "absl/status/status.h"
#include "convert/json_tree.h"
#include "gguf/metadata.h"

namespace assay {

// Each takes the whole file, sets keys, and refuses steps that no keys describe.
absl::Status ReadByteLevelSteps(const JsonTree& json, Metadata& metadata);
absl::Status ReadSentencePieceSteps(const JsonTree& json, Metadata& metadata);
absl::Status ReadPostProcessor(const JsonTree& json, int64_t tokens, Metadata& metadata);

// The value of `tokenizer.ggml.model` that its steps call for.
const char* IdentifyModel(const JsonTree& json);

}  // namespace assay
