// Another engine, behind its OpenAI-compatible API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/http_client.h"
#include "runtime/chat/chat_format.h"
#include "verify/audit/problem.h"
#include "verify/audit/reply.h"

namespace assay::audit {

struct EngineOptions {
  std::string endpoint;
  std::string api_key;
  std::string served_model;  // If empty, the engine's only model, or the one named like the file.
  int timeout_seconds = 300;
  int wait_seconds = 0;  // For an engine that is still starting.
  bool stream = true;
  std::vector<std::string> parameters;  // "NAME=JSON" to add to each request. Null removes one.
};

// It has one of `text`, `ids` and `messages`, and asks for a greedy reply.
struct Request {
  std::optional<std::string> text;
  Tokens ids;
  std::vector<Message> messages;
  bool thinking = false;
  int max_tokens = 1;
  bool logprobs = false;
  bool continues = false;  // It extends the request before, whose cache the engine may use.
};

struct Answer {
  EngineReply reply;
  std::optional<Problem> problem;  // Then there is no reply.
  int http_status = 0;
};

// As the engine lists it. Most engines tell their context, and only llama-server the rest.
struct ServedModel {
  std::string name;
  std::optional<int64_t> context_length;
  std::optional<int64_t> weights;
  std::optional<int64_t> tensor_bytes;
};

// Errors and replies come without the API key, even if the engine repeats it.
class Engine {
 public:
  // Checks the options, and sends nothing.
  static absl::StatusOr<Engine> For(EngineOptions options);

  // Asks for the list of models. kUnavailable if the engine does not answer, or refuses us.
  absl::Status Connect(const std::string& file_name);

  const std::string& endpoint() const { return options_.endpoint; }
  const ServedModel& model() const { return model_; }

  Answer Ask(const Request& request);

  // The text that the engine makes of a chat, if it will tell, as llama-server does.
  std::optional<std::string> TemplatedPrompt(const Request& request);

 private:
  Engine(EngineOptions options, const std::string& origin);

  std::string Body(const Request& request) const;
  absl::StatusOr<HttpResponse> Send(HttpRequest request);
  absl::StatusOr<HttpResponse> Fetch(const std::string& url, const std::string& json,
                                     std::string& body);
  absl::Status ChooseModel(const std::string& list, const std::string& file_name);
  Problem Describe(const absl::Status& status) const;
  Problem Describe(const HttpResponse& response) const;
  std::string WithoutKey(absl::string_view text) const;
  std::string Quote(absl::string_view text) const;

  EngineOptions options_;
  std::string origin_;  // Scheme, host and port.
  HttpClient client_;
  ServedModel model_;
  bool is_llama_server_ = false;
};

}  // namespace assay::audit
