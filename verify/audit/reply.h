// What an engine answers through the OpenAI-compatible API, streamed or whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "verify/tokens.h"

namespace assay {
class JsonTree;
}

namespace assay::audit {

struct NamedToken {
  std::optional<int32_t> id;
  std::string bytes;
  double logprob = 0;
};

// An entry of `logprobs`. In llama-server's, a character that took several tokens has one entry,
// with all its bytes but only the last token's id.
struct ChosenToken {
  NamedToken token;
  std::vector<NamedToken> likeliest;
};

// Engines give any part of this.
struct EngineReply {
  std::string reasoning;
  std::string text;
  std::string finish_reason;
  std::optional<int> prompt_tokens;  // From `usage`.
  std::optional<int> reply_tokens;
  std::vector<ChosenToken> chosen;
  Tokens prompt_ids;  // vLLM's.
  Tokens reply_ids;

  // On the client's clock, from the start of the request.
  double first_text_seconds = 0;
  double last_text_seconds = 0;
  double seconds = 0;
};

// Takes the body of a response part by part: server-sent events, or else one JSON object.
class ReplyReader {
 public:
  static constexpr int64_t kMaxBytes = int64_t{64} << 20;

  // Errors are kAborted if the engine reported one, kDataLoss if its stream broke off, and
  // kInvalidArgument if the body is not this API's.
  absl::Status Add(absl::string_view part, double seconds);
  absl::StatusOr<EngineReply> Finish(double seconds);

 private:
  absl::Status AddLine(absl::string_view line);
  absl::Status EndEvent();
  absl::Status AddObject(absl::string_view json);
  void AddChoice(const JsonTree& choice);

  EngineReply reply_;
  int64_t bytes_ = 0;
  double now_ = 0;
  std::optional<bool> is_stream_;
  std::string unread_;
  std::string event_;
  bool has_choice_ = false;
  bool done_ = false;
};

// The message in the body of an error reply, or else the body.
std::string ErrorMessage(absl::string_view body);

// With U+FFFD for bytes that are not UTF-8, as engines put it.
std::string AsUtf8(absl::string_view bytes);

}  // namespace assay::audit
