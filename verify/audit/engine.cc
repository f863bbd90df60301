#include "verify/audit/engine.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "convert/json_tree.h"

namespace assay::audit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTopLogprobs = 5;  // The most that OpenAI's completions allow.

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::StatusOr<std::string> OriginOf(const std::string& endpoint) {
  // Such a URL may hold a secret, so no message repeats it.
  if (endpoint.find_first_of("@?#") != std::string::npos) {
    return InvalidInput(
        "--endpoint takes no user, password or query; a key goes in the environment");
  }
  if (!endpoint.starts_with("http://") && !endpoint.starts_with("https://")) {
    return InvalidInput("--endpoint %s is not a URL such as http://127.0.0.1:8080/v1", endpoint);
  }
  return endpoint.substr(0, endpoint.find('/', endpoint.find("//") + 2));
}

std::pair<std::string, Json> ParseParameter(const std::string& parameter) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(parameter, absl::MaxSplits('=', 1));
  return {parts.first, Json::parse(parts.second, nullptr, /*allow_exceptions=*/false)};
}

}  // namespace

Engine::Engine(EngineOptions options, const std::string& origin)
    : options_(std::move(options)),
      origin_(origin),
      client_({.endpoint = origin,
               .token = options_.api_key,
               .answer_seconds = options_.timeout_seconds,
               .stall_seconds = options_.timeout_seconds}) {}

absl::StatusOr<Engine> Engine::For(EngineOptions options) {
  while (options.endpoint.ends_with('/')) options.endpoint.pop_back();
  ASSAY_ASSIGN_OR_RETURN(const std::string origin, OriginOf(options.endpoint));
  if (options.endpoint == origin) options.endpoint += "/v1";
  absl::StripAsciiWhitespace(&options.api_key);
  if (!std::ranges::all_of(options.api_key, absl::ascii_isprint)) {
    return InvalidInput("the API key has a character that cannot go in a header");
  }
  for (const std::string& parameter : options.parameters) {
    if (const auto [name, value] = ParseParameter(parameter);
        name.empty() || value.is_discarded()) {
      return InvalidInput("--param %s is not NAME=JSON; a string needs its quotes", parameter);
    }
  }
  return Engine(std::move(options), origin);
}

absl::Status Engine::Connect(const std::string& file_name) {
  const Clock::time_point start = Clock::now();
  const std::string url = options_.endpoint + "/models";
  std::string list;
  absl::StatusOr<HttpResponse> response = Fetch(url, "", list);
  // llama-server answers 503 while it loads.
  while ((response.ok() ? response->status == 503 : client_.fault() == HttpFault::kUnreachable) &&
         SecondsSince(start) < options_.wait_seconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    response = Fetch(url, "", list);
  }
  if (response.ok() && response->status / 100 == 2) return ChooseModel(list, file_name);
  if (response.ok() && response->status == 404) return ChooseModel("{}", file_name);
  const Problem problem = response.ok() ? Describe(*response) : Describe(response.status());
  return Unavailable("%s: %s: %s", url, problem.name(), problem.message);
}

absl::Status Engine::ChooseModel(const std::string& list, const std::string& file_name) {
  const absl::StatusOr<JsonTree> tree = JsonTree::Parse(AsUtf8(list));
  if (!tree.ok()) {
    return Unavailable("%s/models is no list of models; does the endpoint end in /v1?", endpoint());
  }
  const auto models = (*tree)["data"].items();
  const bool is_given = !options_.served_model.empty();
  model_ = {is_given ? options_.served_model : file_name};
  auto found = std::ranges::find_if(models, [&](const JsonTree& model) {
    const std::string id(model["id"].text());
    return id == model_.name || (!is_given && id == std::filesystem::path(file_name).stem());
  });
  if (models.size() == 1) found = models.begin();
  if (found == models.end()) {
    if (is_given || models.empty()) return absl::OkStatus();
    const auto name = [](std::string* out, const JsonTree& model) {
      absl::StrAppend(out, model["id"].text());
    };
    return InvalidInput("choose one of the engine's models with --served-model: %s",
                        Quote(absl::StrJoin(models, ", ", name)));
  }
  if (!is_given) model_.name = std::string((*found)["id"].text());
  // llama-server's, vLLM's, and that of ds4-server and lucebox.
  for (const JsonTree* length :
       {&(*found)["meta"]["n_ctx"], &(*found)["max_model_len"], &(*found)["context_length"]}) {
    if (length->natural() > 0) model_.context_length = length->natural();
  }
  is_llama_server_ = (*found)["owned_by"].text() == "llamacpp";
  if (is_llama_server_) {
    model_.weights = (*found)["meta"]["n_params"].natural();
    model_.tensor_bytes = (*found)["meta"]["size"].natural();
  }
  return absl::OkStatus();
}

std::string Engine::Body(const Request& request) const {
  // Engines ignore the members that they do not know. The penalties override a model's defaults.
  Json body = {{"model", model_.name},
               {"max_tokens", request.max_tokens},
               {"temperature", 0},
               {"frequency_penalty", 0},
               {"presence_penalty", 0},
               {"repeat_penalty", 1},
               {"repetition_penalty", 1},
               {"stream", options_.stream},
               // What llama-server finds in its cache changes its bits.
               {"cache_prompt", request.continues},
               // ds4-server thinks by default, and then samples whatever the temperature.
               {"think", request.thinking}};
  if (options_.stream) body["stream_options"] = {{"include_usage", true}};
  if (request.logprobs) {
    body["return_token_ids"] = body["return_tokens_as_token_ids"] = true;
    body["logprobs"] = request.messages.empty() ? Json(kTopLogprobs) : Json(true);
    if (!request.messages.empty()) body["top_logprobs"] = kTopLogprobs;
  }
  if (request.messages.empty()) {
    body["prompt"] = request.text ? Json(*request.text) : Json(request.ids);
  } else {
    body["chat_template_kwargs"] = {{"enable_thinking", request.thinking}};
  }
  for (const Message& message : request.messages) {
    body["messages"].push_back(
        {{"role", std::string(RoleName(message.role))}, {"content", message.content}});
  }
  for (const std::string& parameter : options_.parameters) {
    auto [name, value] = ParseParameter(parameter);
    body.erase(name);
    if (!value.is_null()) body[name] = std::move(value);
  }
  return body.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// Neither the key nor a prompt goes to a place that the user did not name.
absl::StatusOr<HttpResponse> Engine::Send(HttpRequest request) {
  request.on_redirect = [this](const HttpResponse& response) {
    return response.redirect.starts_with(origin_ + "/");
  };
  return client_.Send(request);
}

absl::StatusOr<HttpResponse> Engine::Fetch(const std::string& url, const std::string& json,
                                           std::string& body) {
  body.clear();
  const auto on_body = [&](const HttpResponse& /*response*/, absl::string_view part) {
    absl::StrAppend(&body, part);
    return std::ssize(body) <= ReplyReader::kMaxBytes
               ? absl::OkStatus()
               : InvalidInput("it has more than %s", FormatSize(ReplyReader::kMaxBytes));
  };
  return Send({.url = url, .on_body = on_body, .json = json});
}

Answer Engine::Ask(const Request& request) {
  ReplyReader reader;
  const std::string json = Body(request);
  const Clock::time_point start = Clock::now();
  const auto on_body = [&](const HttpResponse& response, absl::string_view part) {
    // A body of known length was whole before it was sent, so its parts' times say nothing.
    return reader.Add(part, response.Header("content-length").empty() ? SecondsSince(start) : 0);
  };
  const absl::StatusOr<HttpResponse> response =
      Send({.url = endpoint() + (request.messages.empty() ? "/completions" : "/chat/completions"),
            .on_body = on_body,
            .json = json});
  if (!response.ok()) return {.problem = Describe(response.status())};
  if (response->status / 100 != 2) return {{}, Describe(*response), response->status};
  absl::StatusOr<EngineReply> reply = reader.Finish(SecondsSince(start));
  if (!reply.ok()) return {{}, Describe(reply.status()), response->status};
  // A shorter key may be a word, which a sound reply can hold.
  constexpr size_t kShortestSecret = 8;
  if (options_.api_key.size() >= kShortestSecret) {
    for (std::string* text : {&reply->text, &reply->reasoning}) *text = WithoutKey(*text);
  }
  reply->finish_reason = Quote(reply->finish_reason);
  return {*std::move(reply), std::nullopt, response->status};
}

std::optional<std::string> Engine::TemplatedPrompt(const Request& request) {
  if (!is_llama_server_ || !endpoint().ends_with("/v1")) return std::nullopt;
  const std::string url = endpoint().substr(0, endpoint().rfind('/')) + "/apply-template";
  std::string body;
  if (!Fetch(url, Body(request), body).ok()) return std::nullopt;
  const absl::StatusOr<JsonTree> tree = JsonTree::Parse(body);
  if (!tree.ok() || !(*tree)["prompt"].is_text()) return std::nullopt;
  return std::string((*tree)["prompt"].text());
}

Problem Engine::Describe(const absl::Status& status) const {
  using enum Problem::Kind;
  const std::string cause = Quote(status.message());
  if (client_.fault() == HttpFault::kUnreachable) return {kUnreachable, cause};
  if (client_.fault() == HttpFault::kTimeout) {
    return {kHang,
            absl::StrFormat("no whole reply came in %d s; see --timeout if the engine is slow",
                            options_.timeout_seconds)};
  }
  if (client_.fault() == HttpFault::kDropped || absl::IsDataLoss(status)) {
    return {kDropped, "the connection closed before the reply was whole: " + cause};
  }
  if (absl::IsAborted(status)) return {kErrorReply, "the reply holds an error: " + cause};
  return {kMalformed, "the reply cannot be read: " + cause};
}

Problem Engine::Describe(const HttpResponse& response) const {
  std::string message = absl::StrCat("HTTP ", response.status, ": ");
  if (!response.redirect.empty()) {
    const std::string place = response.redirect.substr(0, response.redirect.find('?'));
    message += Quote(place) + " is another server, so its redirect is not followed";
  } else {
    message += Quote(ErrorMessage(response.complaint));
  }
  if (response.status == 401 || response.status == 403) {
    message += options_.api_key.empty() ? " (no API key was sent; see --api-key-env)"
                                        : " (an API key was sent)";
  }
  if (response.status == 404) message += " (see --endpoint, --served-model and --api)";
  return {Problem::Kind::kErrorReply, message};
}

std::string Engine::WithoutKey(absl::string_view text) const {
  return absl::StrReplaceAll(text, {{options_.api_key, "[API key]"}});
}

std::string Engine::Quote(absl::string_view text) const {
  constexpr size_t kLongest = 400;
  const std::string whole = WithoutKey(text);
  return whole.size() <= kLongest ? whole : AsUtf8(whole.substr(0, kLongest)) + "...";
}

}  // namespace assay::audit
