// The two files that can define a tokenizer. Each reader fills the table and sets the keys that
// say how text is cut and merged.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "convert/json_tree.h"
#include "convert/vocabulary/token_table.h"
#include "gguf/metadata.h"

namespace assay {

absl::Status ReadTokenizerJson(const JsonTree& json, TokenTable& table, Metadata& metadata);

// SentencePiece's tokenizer.model.
absl::Status ReadSentencePieceModel(absl::string_view bytes, TokenTable& table, Metadata& metadata);

}  // namespace assay
