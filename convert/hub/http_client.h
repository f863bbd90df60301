#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "convert/hub/settings.h"

namespace assay {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // By names in lower case.
  std::string redirect;                        // A whole URL, or empty.

  // Empty if there is none.
  std::string Header(const std::string& name) const;
};

struct HttpRequest {
  std::string url;
  int64_t first_byte = 0;
  // Gets the body of a successful response, part by part. Without it the request is a HEAD.
  std::function<absl::Status(const HttpResponse&, absl::string_view)> on_body;
  // Sees each redirect, and stops there by returning false.
  std::function<bool(const HttpResponse&)> on_redirect;
  int64_t end_byte = 0;  // The first that is not wanted. Zero stands for the file's end.
};

// Sends the token to the Hub's endpoint, and to no other place that it is redirected to.
class HttpClient {
 public:
  explicit HttpClient(const HubSettings& settings) : settings_(settings) {}

  // A response of any status is a success. No whole response is kUnavailable.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  absl::StatusOr<HttpResponse> SendOnce(const std::string& url, const HttpRequest& request);

  const HubSettings& settings_;
  std::shared_ptr<void> curl_;  // Made on first use, and kept for its connections.
};

// Percent-encodes all but letters, digits, "-._~" and the characters in `keep`.
std::string EscapeForUrl(absl::string_view text, absl::string_view keep = "");

}  // namespace assay
