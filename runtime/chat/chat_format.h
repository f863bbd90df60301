// The prompts that chat models were trained on, as docs/chats.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"
#include "runtime/chat/layouts.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {

struct Message {
  enum class Role { kSystem, kUser, kAssistant };

  Role role = Role::kUser;
  std::string content;

  bool operator==(const Message& other) const = default;
};

// "system", "user" or "assistant".
absl::string_view RoleName(Message::Role role);
absl::StatusOr<Message::Role> ParseRole(absl::string_view name);

struct ChatOptions {
  std::string format;            // If empty, the model's own.
  std::optional<bool> thinking;  // If not set, the format's default.

  bool operator==(const ChatOptions& other) const = default;
};

// Turns messages into a prompt. It runs no template: a model's template only tells which built-in
// format applies.
class ChatFormat {
 public:
  // Without a name, the format is recognized from the chat template or, if there is none, from the
  // special tokens. An unknown format is an error that lists the known ones.
  static absl::StatusOr<ChatFormat> For(const Metadata& metadata, const ChatOptions& options = {});

  absl::string_view name() const { return layout_.name; }

  // The text after which the assistant speaks, with any BOS spelled out. `messages` are a system
  // message or none, and then the user's and the assistant's in turn, from a user's to a user's.
  absl::StatusOr<std::string> Render(std::span<const Message> messages) const;

  absl::StatusOr<std::vector<int32_t>> Encode(std::span<const Message> messages,
                                              const Tokenizer& tokenizer) const;

 private:
  ChatFormat(ChatLayout layout, bool thinking) : layout_(std::move(layout)), thinking_(thinking) {}

  ChatLayout layout_;
  bool thinking_;
};

// A reply to `prompt` without its reasoning, as a server would give it. Empty if the reasoning
// never ended.
std::string WithoutReasoning(absl::string_view prompt, absl::string_view reply);

}  // namespace assay
