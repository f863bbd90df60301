#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

struct HttpSettings {
  std::string endpoint;      // Without a final slash.
  std::string token;         // Goes only to URLs under the endpoint.
  std::string certificates;  // A file to trust in place of the system's.
  int answer_seconds = 10;   // For the whole of a HEAD or a POST.
  int stall_seconds = 10;    // For any more bytes of a GET.
};

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // By names in lower case.
  std::string redirect;                        // A whole URL, or empty.
  std::string complaint;                       // The first 64 KiB of an unsuccessful one's body.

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
  std::string json;      // Makes the request a POST of this.
};

// Why no whole response came.
enum class HttpFault { kNone, kUnreachable, kTimeout, kDropped };

class HttpClient {
 public:
  explicit HttpClient(HttpSettings settings) : settings_(std::move(settings)) {}

  // A response of any status is a success. No whole response is kUnavailable.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

  // That of the last Send(). It is kNone also if `on_body` failed.
  HttpFault fault() const { return fault_; }

 private:
  absl::StatusOr<HttpResponse> SendOnce(const std::string& url, const HttpRequest& request);

  HttpSettings settings_;
  HttpFault fault_ = HttpFault::kNone;
  std::shared_ptr<void> curl_;  // Made on first use, and kept for its connections.
};

// Percent-encodes all but letters, digits, "-._~" and the characters in `keep`.
std::string EscapeForUrl(absl::string_view text, absl::string_view keep = "");

}  // namespace assay
