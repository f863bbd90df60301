#include "verify/audit/reply.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "convert/json_tree.h"
#include "runtime/tokenizer/unicode.h"

namespace assay::audit {
namespace {

std::optional<int> CountIn(const JsonTree& value) {
  const std::optional<int64_t> count = value.natural();
  return count && *count <= INT32_MAX ? std::optional<int>(*count) : std::nullopt;
}

void AppendIds(const JsonTree& list, Tokens& ids) {
  for (const JsonTree& id : list.items()) ids.push_back(CountIn(id).value_or(-1));
}

// With `return_tokens_as_token_ids`, vLLM writes "token_id:N" in place of a token's text.
NamedToken TokenNamed(absl::string_view name, const JsonTree& logprob) {
  NamedToken token = {.bytes = std::string(name), .logprob = logprob.number().value_or(0)};
  if (int32_t id = 0; absl::ConsumePrefix(&name, "token_id:") && absl::SimpleAtoi(name, &id)) {
    token.id = id;
    token.bytes.clear();
  }
  return token;
}

NamedToken TokenIn(const JsonTree& entry) {
  NamedToken token = TokenNamed(entry["token"].text(), entry["logprob"]);
  if (token.id) return token;
  token.id = CountIn(entry["id"]);
  if (!entry["bytes"].items().empty()) token.bytes.clear();
  for (const JsonTree& byte : entry["bytes"].items()) {
    token.bytes += static_cast<char>(byte.natural().value_or(0));
  }
  return token;
}

// The form of chats, which llama-server uses for completions too.
void AppendEntries(const JsonTree& logprobs, std::vector<ChosenToken>& chosen) {
  for (const JsonTree& entry : logprobs["content"].items()) {
    chosen.push_back({TokenIn(entry)});
    for (const JsonTree& other : entry["top_logprobs"].items()) {
      chosen.back().likeliest.push_back(TokenIn(other));
    }
  }
}

// The form of completions: a list for each member.
void AppendColumns(const JsonTree& logprobs, std::vector<ChosenToken>& chosen) {
  const auto names = logprobs["tokens"].items();
  const auto values = logprobs["token_logprobs"].items();
  const auto others = logprobs["top_logprobs"].items();
  for (size_t i = 0; i < std::min(names.size(), values.size()); ++i) {
    chosen.push_back({TokenNamed(names[i].text(), values[i])});
    if (i >= others.size()) continue;
    for (const JsonTree& other : others[i].items()) {
      chosen.back().likeliest.push_back(TokenNamed(other.key(), other));
    }
  }
}

}  // namespace

absl::Status ReplyReader::Add(absl::string_view part, double seconds) {
  now_ = seconds;
  bytes_ += std::ssize(part);
  if (bytes_ > kMaxBytes) return InvalidInput("it has more than %s", FormatSize(kMaxBytes));
  if (!is_stream_) {
    part = absl::StripLeadingAsciiWhitespace(part);
    if (part.empty()) return absl::OkStatus();
    is_stream_ = part.front() != '{';
  }
  for (size_t end = 0; *is_stream_ && (end = part.find('\n')) != absl::string_view::npos;) {
    absl::StrAppend(&unread_, part.substr(0, end));
    ASSAY_RETURN_IF_ERROR(AddLine(absl::StripSuffix(std::exchange(unread_, {}), "\r")));
    part.remove_prefix(end + 1);
  }
  absl::StrAppend(&unread_, part);
  return absl::OkStatus();
}

absl::Status ReplyReader::AddLine(absl::string_view line) {
  if (line.empty()) return EndEvent();
  if (absl::ConsumePrefix(&line, "data:")) {
    absl::StrAppend(&event_, line, "\n");
    return absl::OkStatus();
  }
  // Older builds of llama-server report errors in a field of their own.
  if (absl::ConsumePrefix(&line, "error:")) return absl::AbortedError(ErrorMessage(line));
  for (const absl::string_view field : {":", "event:", "id:", "retry:"}) {
    if (absl::StartsWith(line, field)) return absl::OkStatus();
  }
  return InvalidInput("it is neither JSON nor an event stream: %s", line);
}

absl::Status ReplyReader::EndEvent() {
  const std::string event = std::exchange(event_, {});
  const absl::string_view data = absl::StripAsciiWhitespace(event);
  done_ |= data == "[DONE]";
  return done_ || data.empty() ? absl::OkStatus() : AddObject(data);
}

absl::Status ReplyReader::AddObject(absl::string_view json) {
  // ds4-server sends the bytes of a character that the reply's end has cut.
  ASSAY_ASSIGN_OR_RETURN(const JsonTree object, JsonTree::Parse(AsUtf8(json)));
  if (!object["error"].is_null()) return absl::AbortedError(ErrorMessage(json));
  // LocalAI has zeros where its back end counts nothing.
  if (CountIn(object["usage"]["prompt_tokens"]) > 0) {
    reply_.prompt_tokens = CountIn(object["usage"]["prompt_tokens"]);
    reply_.reply_tokens = CountIn(object["usage"]["completion_tokens"]);
  }
  if (reply_.prompt_ids.empty()) AppendIds(object["prompt_token_ids"], reply_.prompt_ids);
  if (!object["choices"].items().empty()) AddChoice(object["choices"].items().front());
  // ds4-server says "error", and vLLM also "abort".
  if (reply_.finish_reason == "error" || reply_.finish_reason == "abort") {
    return absl::AbortedError(absl::StrCat("its finish_reason is ", reply_.finish_reason));
  }
  return absl::OkStatus();
}

void ReplyReader::AddChoice(const JsonTree& choice) {
  has_choice_ = true;
  const JsonTree& message = choice[choice.Has("delta") ? "delta" : "message"];
  const size_t before = reply_.reasoning.size() + reply_.text.size();
  // Some engines give the same text under both names.
  const JsonTree& reasoning = message["reasoning_content"];
  absl::StrAppend(&reply_.reasoning,
                  (reasoning.is_text() ? reasoning : message["reasoning"]).text());
  absl::StrAppend(&reply_.text, (message.is_object() ? message["content"] : choice["text"]).text());
  if (reply_.reasoning.size() + reply_.text.size() > before) {
    if (before == 0) reply_.first_text_seconds = now_;
    reply_.last_text_seconds = now_;
  }
  if (choice["finish_reason"].is_text()) {
    reply_.finish_reason = std::string(choice["finish_reason"].text());
  }
  if (reply_.prompt_ids.empty()) AppendIds(choice["prompt_token_ids"], reply_.prompt_ids);
  AppendIds(choice["token_ids"], reply_.reply_ids);
  (choice["logprobs"].Has("content") ? AppendEntries : AppendColumns)(choice["logprobs"],
                                                                      reply_.chosen);
}

absl::StatusOr<EngineReply> ReplyReader::Finish(double seconds) {
  now_ = reply_.seconds = seconds;
  if (!is_stream_) return absl::DataLossError("the body is empty");
  if (*is_stream_) {
    // The last event may lack its empty line. If it does not parse, the stream was cut there.
    absl::Status last = AddLine(unread_);
    if (!last.ok() && !has_choice_) return last;
    last.Update(EndEvent());
    if (absl::IsAborted(last)) return last;
    if (!done_ && reply_.finish_reason.empty()) {
      return absl::DataLossError("the stream ended without a finish_reason or [DONE]");
    }
    // LocalAI sends a failed completion's error as text, and then no [DONE].
    const size_t error = done_ ? std::string::npos : reply_.text.find("Internal error: ");
    if (error != std::string::npos) return absl::AbortedError(reply_.text.substr(error));
  } else {
    ASSAY_RETURN_IF_ERROR(AddObject(unread_));
  }
  if (!has_choice_) return InvalidInput("it has no choices");
  return std::move(reply_);
}

std::string ErrorMessage(absl::string_view body) {
  const absl::StatusOr<JsonTree> object = JsonTree::Parse(AsUtf8(body));
  if (object.ok()) {
    const JsonTree& error = (*object)["error"];
    for (const JsonTree* text :
         {&error["message"], &error, &(*object)["message"], &(*object)["detail"]}) {
      if (text->is_text()) return std::string(text->text());
    }
  }
  return std::string(absl::StripAsciiWhitespace(body));
}

std::string AsUtf8(absl::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Character next = FirstCharacter(bytes);
    absl::StrAppend(&text,
                    next.code == Character::kInvalid ? "\uFFFD" : bytes.substr(0, next.bytes));
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

}  // namespace assay::audit
