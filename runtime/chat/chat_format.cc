#include "runtime/chat/chat_format.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "runtime/tokenizer/unicode.h"

namespace assay {
namespace {

using Role = Message::Role;
using enum ChatLayout::SystemPlace;

constexpr absl::string_view kThinkStart = "<think>";
constexpr absl::string_view kThinkEnd = "</think>";

// As Python's str.isspace(), which templates trim by.
bool IsSpace(int32_t code) {
  constexpr int32_t kLone[] = {0x85, 0xa0, 0x1680, 0x2028, 0x2029, 0x202f, 0x205f, 0x3000};
  return (code >= 9 && code <= 13) || (code >= 28 && code <= 32) ||
         (code >= 0x2000 && code <= 0x200a) || std::ranges::count(kLone, code) != 0;
}

absl::string_view Trim(absl::string_view text) {
  size_t begin = text.size();
  size_t end = text.size();
  for (size_t at = 0; at < text.size();) {
    const Character character = FirstCharacter(text.substr(at));
    if (!IsSpace(character.code)) {
      begin = std::min(begin, at);
      end = at + character.bytes;
    }
    at += character.bytes;
  }
  return text.substr(begin, end - begin);
}

std::string WithoutThinkTags(absl::string_view text) {
  if (const size_t end = text.rfind(kThinkEnd); end != std::string::npos) {
    text.remove_prefix(std::min(text.find_first_not_of('\n', end + kThinkEnd.size()), text.size()));
  }
  return std::string(text);
}

std::string WithoutChannels(absl::string_view text) {
  std::string kept;
  for (const absl::string_view part : absl::StrSplit(text, "<channel|>")) {
    absl::StrAppend(&kept, part.substr(0, part.find("<|channel>")));
  }
  return kept;
}

std::string EarlierReply(const ChatLayout& layout, const std::string& content) {
  if (layout.reasoning == ChatLayout::Reasoning::kThinkTags) return WithoutThinkTags(content);
  return layout.reasoning == ChatLayout::Reasoning::kChannels ? WithoutChannels(content) : content;
}

std::string Wrap(const ChatLayout::Turn& turn, absl::string_view content,
                 absl::string_view mark = "") {
  return absl::StrCat(turn.before, mark, turn.trimmed ? Trim(content) : content, turn.after);
}

bool TakeTurns(std::span<const Message> messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    if (messages[i].role != (i % 2 == 0 ? Role::kUser : Role::kAssistant)) return false;
  }
  return messages.size() % 2 == 1;
}

}  // namespace

absl::string_view RoleName(Role role) {
  constexpr absl::string_view kNames[] = {"system", "user", "assistant"};
  return kNames[static_cast<int>(role)];
}

absl::StatusOr<Role> ParseRole(absl::string_view name) {
  for (const Role role : {Role::kSystem, Role::kUser, Role::kAssistant}) {
    if (absl::EqualsIgnoreCase(name, RoleName(role))) return role;
  }
  return InvalidInput("the role is \"%s\", not system, user or assistant", name);
}

absl::StatusOr<ChatFormat> ChatFormat::For(const Metadata& metadata, const ChatOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(ChatLayout layout, options.format.empty()
                                                ? RecognizeChatLayout(metadata)
                                                : NamedChatLayout(options.format));
  const bool thinking = options.thinking.value_or(layout.thinking && layout.thinking->by_default);
  if (thinking && !layout.thinking) {
    return InvalidInput("the chat format %s has no thinking to turn on", layout.name);
  }
  return ChatFormat(std::move(layout), thinking);
}

absl::StatusOr<std::string> ChatFormat::Render(std::span<const Message> messages) const {
  std::optional<std::string> system = layout_.default_system;
  if (!messages.empty() && messages.front().role == Role::kSystem) {
    if (layout_.system_place == kNowhere) {
      return InvalidInput("the chat format %s has no system message", layout_.name);
    }
    system = messages.front().content;
    messages = messages.subspan(1);
  }
  if (!TakeTurns(messages)) {
    return InvalidInput("the user and the assistant must take turns, with the user first and last");
  }
  const ChatLayout::Thinking thinking = layout_.thinking.value_or(ChatLayout::Thinking());
  const std::string mark = thinking_ ? thinking.system_mark : "";
  const std::string system_turn =
      system || !mark.empty() ? Wrap(layout_.system, system.value_or(""), mark) : "";

  std::string text = layout_.opening + (layout_.system_place == kOwnTurn ? system_turn : "");
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string& content = messages[i].content;
    const bool holds_system = (layout_.system_place == kFirstUser && i == 0) ||
                              (layout_.system_place == kLastUser && i + 1 == messages.size());
    text += i % 2 == 0 ? Wrap(layout_.user, holds_system ? system_turn + content : content)
                       : Wrap(layout_.assistant, EarlierReply(layout_, content));
  }
  return text + layout_.cue + (thinking_ ? thinking.cue_on : thinking.cue_off);
}

absl::StatusOr<std::vector<int32_t>> ChatFormat::Encode(std::span<const Message> messages,
                                                        const Tokenizer& tokenizer) const {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, Render(messages));
  return tokenizer.Encode(text, {.add_special = false});
}

std::string WithoutReasoning(absl::string_view prompt, absl::string_view reply) {
  const bool began = absl::EndsWith(absl::StripTrailingAsciiWhitespace(prompt), kThinkStart) ||
                     absl::StartsWith(absl::StripLeadingAsciiWhitespace(reply), kThinkStart);
  if (began && !absl::StrContains(reply, kThinkEnd)) return "";
  return WithoutChannels(WithoutThinkTags(reply));
}

}  // namespace assay
