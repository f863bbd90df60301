// The requests of a case, and the tokens that an engine makes of them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "gguf/metadata.h"
#include "verify/audit/engine.h"

namespace assay::audit {

// kAuto sends raw prompts as completions, and chats as chats.
enum class Api { kAuto, kCompletions, kChat };

struct Turn {
  Request request;
  Tokens prompt;  // As we read the request.
  ChatOptions chat;
};

// The prompt as the engine saw it.
struct Reading {
  Tokens prompt;
  std::string difference;  // From ours. Empty if there is no sign of one.
  bool is_known = true;    // If not, `prompt` is a guess.
};

class Prompts {
 public:
  // Both must outlive this.
  Prompts(const Metadata& metadata, const Tokenizer& tokenizer, Api api)
      : metadata_(metadata), tokenizer_(tokenizer), api_(api) {}

  absl::StatusOr<Turn> ForText(const std::string& text, const ChatOptions& chat) const;
  absl::StatusOr<Turn> ForIds(const Tokens& ids) const;
  absl::StatusOr<Turn> ForChat(std::span<const Message> messages, ChatOptions chat) const;

  // From what the reply says of its prompt, and from the engine's own rendering of a chat.
  Reading Read(const Turn& turn, const EngineReply& reply,
               const std::optional<std::string>& templated) const;

 private:
  Reading ReadIds(const Turn& turn, const Tokens& ids) const;
  absl::StatusOr<Tokens> EncodeChat(std::span<const Message> messages, ChatOptions chat) const;

  const Metadata& metadata_;
  const Tokenizer& tokenizer_;
  Api api_;
};

}  // namespace assay::audit
