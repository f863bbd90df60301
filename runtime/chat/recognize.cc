// Tells a model's chat format from the strings in its template, or from its special tokens.
#include <algorithm>
#include <initializer_list>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "runtime/chat/layouts.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {
namespace {

using Strings = std::initializer_list<absl::string_view>;

constexpr char kChatMlSystem[] = R"(<|im_start|>system\n)";

class Template {
 public:
  // Authors differ in their quotes, and in how they write a line break.
  explicit Template(absl::string_view text)
      : text_(absl::StrReplaceAll(text, {{"\r\n", "\\n"}, {"\n", "\\n"}, {"\"", "'"}})) {}

  bool Has(absl::string_view part) const { return absl::StrContains(text_, part); }
  bool HasAll(Strings parts) const {
    return std::ranges::all_of(parts, [&](absl::string_view part) { return Has(part); });
  }
  bool HasAny(Strings parts) const {
    return std::ranges::any_of(parts, [&](absl::string_view part) { return Has(part); });
  }

  int Count(const std::string& part) const {
    int count = 0;
    for (size_t at = 0; (at = text_.find(part, at)) != std::string::npos; ++at) ++count;
    return count;
  }

  // Whether a quoted string goes on after `start`, at any place.
  bool HasTextAfter(const std::string& start) const { return Count(start) > Count(start + "'"); }

  // What stands between `before` and `after` within one quoted string.
  std::optional<std::string> Between(absl::string_view before, absl::string_view after) const {
    const absl::string_view text = text_;
    for (size_t at = text.find(before); at != std::string::npos; at = text.find(before, at)) {
      at += before.size();
      const absl::string_view rest = text.substr(at, text.find('\'', at) - at);
      const size_t end = rest.find(after);
      std::string found;
      if (end != std::string::npos && absl::CUnescape(rest.substr(0, end), &found)) return found;
      at += rest.size();
    }
    return std::nullopt;
  }

 private:
  std::string text_;
};

// Each of these gives an empty name for a relative that would render differently.
absl::string_view ChatMlName(const Template& text) {
  const bool has_other_marks =
      text.Count("<|") > text.Count("<|im_start|>") + text.Count("<|im_end|>");
  const bool has_unread_system = text.HasTextAfter(kChatMlSystem) && !text.Has("# Tools") &&
                                 !text.Between(kChatMlSystem, "<|im_end|>");
  if (has_other_marks || has_unread_system || text.HasAny({"bos_token", R"('<think>\n')"}))
    return "";
  if (text.HasAll({"enable_thinking is false", R"('<think>\n\n</think>\n\n')"})) return "qwen3";
  return text.Has("think") ? "" : "chatml";
}

absl::string_view MistralName(const Template& text) {
  if (text.Has("[SYSTEM_PROMPT] ")) return "mistral-v7";
  if (text.HasTextAfter("'[SYSTEM_PROMPT]")) return "";
  if (text.Has("[SYSTEM_PROMPT]")) return "mistral-v7-tekken";
  if (text.HasAll({"' [INST] '", "loop.first and system_message"})) return "mistral-v1";
  if (text.Has("loop.last and system_message")) {
    return text.Has("'[INST] '") ? "mistral-v3" : "mistral-v3-tekken";
  }
  return text.Has("system") ? "" : "mistral-v0";
}

absl::string_view NameOf(const Template& text) {
  // A default system message that is built from variables cannot be read.
  if (text.Has("default_system") || text.HasTextAfter("system_message = '")) return "";
  if (text.HasAll({"<|im_start|>", "<|im_end|>"})) return ChatMlName(text);
  if (text.HasAll({"<|start_header_id|>", "<|eot_id|>"})) {
    if (text.Has("26 Jul 2024")) return "llama3.1";
    return text.HasAny({"tool", "function", "system"}) ? "" : "llama3";
  }
  if (text.Has("<<SYS>>"))
    return text.Has("bos_token + '[INST] ' + content.strip()") ? "llama2" : "";
  if (text.Has("[INST]")) return MistralName(text);
  if (text.HasAll({"<|turn>", "<turn|>"})) return "gemma4";
  if (text.HasAll({"<｜User｜>", "｜DSML｜", "<tool_result>"})) return "deepseek4";
  return "";
}

absl::StatusOr<ChatLayout> FromTemplate(const Template& text) {
  const absl::string_view name = NameOf(text);
  if (name.empty()) return InvalidInput("the model's chat template is not one that Assay knows");
  ASSAY_ASSIGN_OR_RETURN(ChatLayout layout, NamedChatLayout(name));
  if (name == "chatml") layout.default_system = text.Between(kChatMlSystem, "<|im_end|>");
  if (name == "gemma4") {
    if (!text.Has(R"(<|think|>\n)")) layout.thinking->system_mark = "<|think|>";
    if (!text.Has(R"(<|channel>thought\n<channel|>)")) layout.thinking->cue_off.clear();
  }
  return layout;
}

absl::StatusOr<ChatLayout> FromSpecialTokens(const Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const Vocabulary vocabulary, Vocabulary::Read(metadata));
  const auto has = [&](absl::string_view text) {
    for (int32_t token = 0; token < vocabulary.size(); ++token) {
      if (vocabulary.IsSpecial(token) && vocabulary.text(token) == text) return true;
    }
    return false;
  };
  if (has("<|im_start|>")) return NamedChatLayout(has("<think>") ? "qwen3" : "chatml");
  if (has("<|start_header_id|>")) {
    return NamedChatLayout(has("<|python_tag|>") ? "llama3.1" : "llama3");
  }
  if (has("<|turn>")) return NamedChatLayout("gemma4");
  if (has("<｜User｜>") && metadata.GetString("general.architecture").value_or("") == "deepseek4") {
    return NamedChatLayout("deepseek4");
  }
  if (has("[INST]")) {
    const bool tekken = metadata.GetString(tokenizer_keys::kModel).value_or("") == kByteBpeModel;
    return NamedChatLayout(absl::StrCat(has("[SYSTEM_PROMPT]") ? "mistral-v7" : "mistral-v3",
                                        tekken ? "-tekken" : ""));
  }
  return InvalidInput("the model has no chat template, and no special tokens of a chat format");
}

}  // namespace

absl::StatusOr<ChatLayout> RecognizeChatLayout(const Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, metadata.GetString("tokenizer.chat_template", ""));
  absl::StatusOr<ChatLayout> layout =
      text.empty() ? FromSpecialTokens(metadata) : FromTemplate(Template(text));
  if (layout.ok()) return layout;
  return InvalidInput("%s; give a raw prompt, or name a chat format: %s", layout.status().message(),
                      ChatLayoutNames());
}

}  // namespace assay
