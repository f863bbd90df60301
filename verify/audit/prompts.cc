#include "verify/audit/prompts.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "runtime/tokenizer/keys.h"

namespace assay::audit {
namespace {

using Role = Message::Role;

// Unless a case asks for it, since a short reply would hold nothing else.
absl::StatusOr<ChatFormat> FormatWithoutThinking(const Metadata& metadata, ChatOptions chat) {
  chat.thinking = chat.thinking.value_or(false);
  return ChatFormat::For(metadata, chat);
}

}  // namespace

absl::StatusOr<Turn> Prompts::ForText(const std::string& text, const ChatOptions& chat) const {
  if (api_ == Api::kChat) return ForChat(std::vector<Message>{{Role::kUser, text}}, chat);
  ASSAY_ASSIGN_OR_RETURN(Tokens prompt, tokenizer_.Encode(text));
  return Turn{{.text = text}, std::move(prompt), chat};
}

absl::StatusOr<Turn> Prompts::ForIds(const Tokens& ids) const {
  if (api_ == Api::kChat) return InvalidInput("token ids cannot be sent as a chat");
  const auto largest = std::ranges::max_element(ids);
  if (largest != ids.end() && *largest >= tokenizer_.size()) {
    return InvalidInput("token %d is not in the vocabulary of %d", *largest, tokenizer_.size());
  }
  return Turn{{.ids = ids}, ids};
}

absl::StatusOr<Turn> Prompts::ForChat(std::span<const Message> messages, ChatOptions chat) const {
  ASSAY_ASSIGN_OR_RETURN(const ChatFormat format, FormatWithoutThinking(metadata_, chat));
  if (api_ != Api::kCompletions) {
    ASSAY_ASSIGN_OR_RETURN(Tokens prompt, format.Encode(messages, tokenizer_));
    return Turn{
        {.messages = {messages.begin(), messages.end()}, .thinking = chat.thinking.value_or(false)},
        std::move(prompt),
        std::move(chat)};
  }
  ASSAY_ASSIGN_OR_RETURN(std::string text, format.Render(messages));
  // The engine adds BOS to a completion's text, if the model asks for one.
  ASSAY_ASSIGN_OR_RETURN(const Tokens marked, tokenizer_.Encode(text));
  if (marked.size() > 1 && marked[0] == marked[1])
    text.erase(0, tokenizer_.Piece(marked[0]).size());
  return ForText(text, chat);
}

absl::StatusOr<Tokens> Prompts::EncodeChat(std::span<const Message> messages,
                                           ChatOptions chat) const {
  ASSAY_ASSIGN_OR_RETURN(const ChatFormat format,
                         FormatWithoutThinking(metadata_, std::move(chat)));
  return format.Encode(messages, tokenizer_);
}

Reading Prompts::ReadIds(const Turn& turn, const Tokens& ids) const {
  if (ids == turn.prompt) return {ids};
  const std::string difference = absl::StrFormat(
      "the engine's prompt has %d tokens to our %d, and differs from token %d", ids.size(),
      turn.prompt.size(), std::ranges::mismatch(ids, turn.prompt).in1 - ids.begin());
  // One that has lost part of what was sent is not another reading of it.
  const std::string text = tokenizer_.Decode(ids);
  const auto holds = [&](absl::string_view part) {
    return absl::StrContains(text, absl::StripAsciiWhitespace(part));
  };
  const auto is_lost = [&](const Message& message) {
    return message.role == Role::kUser && !holds(message.content);
  };
  const auto is_token = [&](int32_t id) { return id >= 0 && id < tokenizer_.size(); };
  const bool is_whole = std::ranges::all_of(ids, is_token) &&
                        holds(turn.request.text.value_or(tokenizer_.Decode(turn.request.ids))) &&
                        std::ranges::none_of(turn.request.messages, is_lost);
  return {is_whole ? ids : turn.prompt, difference, is_whole};
}

Reading Prompts::Read(const Turn& turn, const EngineReply& reply,
                      const std::optional<std::string>& templated) const {
  if (!reply.prompt_ids.empty()) return ReadIds(turn, reply.prompt_ids);

  std::vector<Reading> readings;
  const auto add = [&](const absl::StatusOr<Tokens>& prompt, const std::string& difference) {
    if (prompt.ok() && !prompt->empty()) {
      readings.push_back({*prompt, *prompt == turn.prompt ? "" : difference});
    }
  };
  for (const bool add_special : {true, false}) {
    if (!templated) break;
    add(tokenizer_.Encode(*templated, {.add_special = add_special}),
        "the engine's chat template gives another prompt than our format");
  }
  add(turn.prompt, "");
  if (!reply.prompt_tokens) return {turn.prompt};
  const auto fits = [&](const Reading& reading) {
    return std::ssize(reading.prompt) == *reply.prompt_tokens;
  };
  if (std::ranges::none_of(readings, fits)) {
    const int64_t bos = metadata_.GetInt(tokenizer_keys::kBos, -1).value_or(-1);
    Tokens other = turn.prompt;
    if (other.front() == bos) add(Tokens(other.begin() + 1, other.end()), "the engine adds no BOS");
    other.insert(other.begin(), static_cast<int32_t>(bos));
    if (bos >= 0 && bos < tokenizer_.size()) add(other, "the engine adds a BOS of its own");
    // Another tokenizer may differ by one token too.
    for (Reading& reading : readings) reading.is_known = false;
    if (turn.request.text) {
      // ds4-server adds this system message too.
      const std::vector<Message> chat = {{Role::kSystem, "You are a helpful assistant"},
                                         {Role::kUser, *turn.request.text}};
      for (const size_t first : {1, 0}) {
        add(EncodeChat(std::span(chat).subspan(first), turn.chat),
            "the engine wraps a completion's prompt in a chat");
      }
    }
  }
  const auto found = std::ranges::find_if(readings, fits);
  if (found != readings.end()) return *found;
  return {turn.prompt,
          absl::StrFormat("the engine counts %d tokens in a prompt that has %d for us",
                          *reply.prompt_tokens, turn.prompt.size()),
          /*is_known=*/false};
}

}  // namespace assay::audit
