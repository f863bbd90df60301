#include "convert/vocabulary/chat_templates.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/read_file.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr char kDefault[] = "default";

std::string KeyOf(std::string name) {
  if (name == kDefault) return kChatTemplateKey;
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return absl::StrCat(kChatTemplateKey, ".", name);
}

absl::StatusOr<ChatTemplates> ReadTemplateFiles(CheckpointFiles& files) {
  ChatTemplates templates;
  // These are the two that llama.cpp uses.
  for (const auto& [name, file] : {std::pair(kDefault, "chat_template.jinja"),
                                   {"tool_use", "additional_chat_templates/tool_use.jinja"}}) {
    ASSAY_ASSIGN_OR_RETURN(const std::optional<std::string> path, files.Find(file));
    if (!path) break;
    ASSAY_ASSIGN_OR_RETURN(templates[KeyOf(name)], ReadLines(*path));
  }
  return templates;
}

}  // namespace

absl::StatusOr<ChatTemplates> ReadChatTemplateSetting(const JsonTree& settings) {
  const JsonTree& setting = settings["chat_template"];
  ChatTemplates templates;
  if (setting.is_text()) templates[kChatTemplateKey] = std::string(setting.text());
  for (const JsonTree& item : setting.items()) {
    const std::string name(item["name"].text());
    if (name.empty() || !item["template"].is_text()) {
      return InvalidInput("each chat_template needs a name and a template");
    }
    templates[KeyOf(name)] = std::string(item["template"].text());
  }
  return templates;
}

void ListChatTemplates(Metadata& metadata) {
  std::vector<std::string> names;
  for (const Metadata::Entry& entry : metadata.entries()) {
    absl::string_view name = entry.key;
    if (absl::ConsumePrefix(&name, kChatTemplateKey) && absl::ConsumePrefix(&name, ".")) {
      names.emplace_back(name);
    }
  }
  if (names.empty()) {
    metadata.Remove(kChatTemplateNamesKey);
  } else {
    metadata.Set(kChatTemplateNamesKey, names);
  }
}

absl::Status AddChatTemplates(CheckpointFiles& files, const JsonTree& settings,
                              Metadata& metadata) {
  absl::StatusOr<ChatTemplates> templates = ReadTemplateFiles(files);
  if (templates.ok() && templates->empty()) {
    templates = ReadChatTemplateSetting(settings);
    ASSAY_RETURN_IF_ERROR(WithContext(templates.status(), "tokenizer_config.json"));
  }
  ASSAY_RETURN_IF_ERROR(templates.status());
  for (const auto& [key, text] : *templates) metadata.Set(key, text);
  ListChatTemplates(metadata);
  return absl::OkStatus();
}

}  // namespace assay
