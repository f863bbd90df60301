// The built-in chat formats, as data.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"

namespace assay {

struct ChatLayout {
  struct Turn {
    std::string before;
    std::string after;
    bool trimmed = false;  // White space around the content is dropped.
  };

  // The system's turn stands alone, or opens the content of a user's.
  enum class SystemPlace { kOwnTurn, kFirstUser, kLastUser, kNowhere };

  // What is dropped from the assistant's earlier turns.
  enum class Reasoning { kKept, kThinkTags, kChannels };

  struct Thinking {
    bool by_default = false;
    std::string cue_on;  // One of these two ends the prompt.
    std::string cue_off;
    std::string system_mark;  // When on, it opens the system's turn.
  };

  std::string name;
  std::string opening;
  Turn system;
  Turn user;
  Turn assistant;
  std::string cue;  // Asks for the assistant's turn.
  SystemPlace system_place = SystemPlace::kOwnTurn;
  std::optional<std::string> default_system;
  Reasoning reasoning = Reasoning::kKept;
  std::optional<Thinking> thinking;
};

// "chatml, qwen2, ...".
std::string ChatLayoutNames();

// Any letter case will do.
absl::StatusOr<ChatLayout> NamedChatLayout(absl::string_view name);

absl::StatusOr<ChatLayout> RecognizeChatLayout(const Metadata& metadata);

}  // namespace assay
