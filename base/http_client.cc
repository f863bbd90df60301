#include "base/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr int kMaxRedirects = 10;
constexpr size_t kMaxComplaintBytes = 64 << 10;
using CurlLong = long;  // NOLINT(google-runtime-int)

struct Transfer {
  CURL* curl;
  const HttpRequest& request;
  HttpResponse response;
  absl::Status failure;
};

size_t OnHeader(char* data, size_t /*one*/, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const absl::string_view line(data, size);
  if (absl::StartsWith(line, "HTTP/")) transfer.response = {};  // A proxy may have answered first.
  CurlLong status = 0;
  curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &status);
  transfer.response.status = static_cast<int>(status);
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(line, absl::MaxSplits(':', 1));
  transfer.response.headers[absl::AsciiStrToLower(parts.first)] =
      std::string(absl::StripAsciiWhitespace(parts.second));
  return size;
}

size_t OnBody(char* data, size_t /*one*/, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.response.status / 100 != 2) {
    std::string& complaint = transfer.response.complaint;
    complaint.append(data, std::min(size, kMaxComplaintBytes - complaint.size()));
    return size;
  }
  transfer.failure = transfer.request.on_body(transfer.response, {data, size});
  return transfer.failure.ok() ? size : 0;
}

void MakePost(CURL* curl, const std::string& json, const curl_slist* headers) {
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(json.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.data());
  // When a kept connection drops, libcurl sends the request again, and the drop would go unseen.
  curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
  curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
}

HttpFault FaultOf(CURL* curl, CURLcode result) {
  CurlLong sent_bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
  if (sent_bytes == 0) return HttpFault::kUnreachable;
  return result == CURLE_OPERATION_TIMEDOUT ? HttpFault::kTimeout : HttpFault::kDropped;
}

}  // namespace

std::string HttpResponse::Header(const std::string& name) const {
  const auto header = headers.find(name);
  return header == headers.end() ? "" : header->second;
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  fault_ = HttpFault::kNone;
  std::string url = request.url;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    ASSAY_ASSIGN_OR_RETURN(HttpResponse response, SendOnce(url, request));
    if (response.redirect.empty() || (request.on_redirect && !request.on_redirect(response))) {
      return response;
    }
    url = response.redirect;
  }
  return Unavailable("%s redirects more than %d times", request.url, kMaxRedirects);
}

absl::StatusOr<HttpResponse> HttpClient::SendOnce(const std::string& url,
                                                  const HttpRequest& request) {
  // A download's query is a signed credential, which messages leave out.
  const std::string shown = url.substr(0, url.find('?'));
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    return InvalidInput("%s does not start with https:// or http://", shown);
  }
  if (curl_ == nullptr) curl_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = curl_.get();
  if (curl == nullptr) return Unavailable("cannot start libcurl");
  curl_easy_reset(curl);

  const bool is_head = request.on_body == nullptr;
  const bool is_get = !is_head && request.json.empty();
  const CurlLong seconds = is_get ? settings_.stall_seconds : settings_.answer_seconds;
  const std::string range = absl::StrCat(
      request.first_byte, "-", request.end_byte > 0 ? absl::StrCat(request.end_byte - 1) : "");
  Transfer transfer = {curl, request};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "assay");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOBODY, CurlLong{is_head});
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, is_get ? 0L : seconds);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, seconds);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (range != "0-") curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
  // An empty Expect spares a long body the wait for "100 Continue".
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> post_headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"),
      curl_slist_free_all);
  if (!request.json.empty()) MakePost(curl, request.json, post_headers.get());
  if (!settings_.certificates.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.certificates.c_str());
  }
  if (!settings_.token.empty() && url.starts_with(settings_.endpoint + "/")) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }

  const CURLcode result = curl_easy_perform(curl);
  ASSAY_RETURN_IF_ERROR(transfer.failure);
  if (result != CURLE_OK) {
    fault_ = FaultOf(curl, result);
    return Unavailable("cannot fetch %s: %s", shown, curl_easy_strerror(result));
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  return std::move(transfer.response);
}

std::string EscapeForUrl(absl::string_view text, absl::string_view keep) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(keep, c)) {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<uint8_t>(c));
    }
  }
  return escaped;
}

}  // namespace assay
