#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "convert/checkpoint_files.h"
#include "gguf/metadata.h"

namespace assay {

// By the keys that hold them: this one, or this one and ".NAME".
inline constexpr char kChatTemplateKey[] = "tokenizer.chat_template";
using ChatTemplates = std::map<std::string, std::string>;

// Lists each NAME.
inline constexpr char kChatTemplateNamesKey[] = "tokenizer.chat_templates";

// From the `chat_template` member of tokenizer_config.json or chat_template.json.
absl::StatusOr<ChatTemplates> ReadChatTemplateSetting(const JsonTree& settings);

// Brings the list of names into line with the templates that `metadata` has.
void ListChatTemplates(Metadata& metadata);

// Template files take priority over `settings`, which is tokenizer_config.json.
absl::Status AddChatTemplates(CheckpointFiles& files, const JsonTree& settings, Metadata& metadata);

}  // namespace assay
