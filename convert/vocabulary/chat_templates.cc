#include "convert/vocabulary/chat_templates.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/read_file.h"
#include "base/status.h"

namespace assay {
namespace {

using Templates = std::map<std::string, std::string>;

constexpr char kDefault[] = "default";

absl::StatusOr<Templates> ReadTemplateFiles(CheckpointFiles& files) {
  Templates templates;
  // These are the two that llama.cpp uses.
  for (const auto& [name, file] : {std::pair(kDefault, "chat_template.jinja"),
                                   {"tool_use", "additional_chat_templates/tool_use.jinja"}}) {
    ASSAY_ASSIGN_OR_RETURN(const std::optional<std::string> path, files.Find(file));
    if (!path) break;
    ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(*path));
    templates[name] = absl::StrReplaceAll(text, {{"\r\n", "\n"}});  // As Python reads it.
  }
  return templates;
}

absl::StatusOr<Templates> ReadTemplateSetting(const JsonTree& setting) {
  Templates templates;
  if (setting.is_text()) templates[kDefault] = std::string(setting.text());
  for (const JsonTree& item : setting.items()) {
    std::string name(item["name"].text());
    if (name.empty() || !item["template"].is_text()) {
      return InvalidInput("tokenizer_config.json: each chat_template needs a name and a template");
    }
    std::ranges::replace_if(
        name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    templates[name] = std::string(item["template"].text());
  }
  return templates;
}

}  // namespace

absl::Status AddChatTemplates(CheckpointFiles& files, const JsonTree& settings,
                              Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(Templates templates, ReadTemplateFiles(files));
  if (templates.empty()) {
    ASSAY_ASSIGN_OR_RETURN(templates, ReadTemplateSetting(settings["chat_template"]));
  }
  std::vector<std::string> names;
  for (const auto& [name, text] : templates) {
    if (name != kDefault) names.push_back(name);
    metadata.Set(absl::StrCat("tokenizer.chat_template", name == kDefault ? "" : "." + name), text);
  }
  if (!names.empty()) metadata.Set("tokenizer.chat_templates", names);
  return absl::OkStatus();
}

}  // namespace assay
