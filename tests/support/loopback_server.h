#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/file_descriptor.h"

namespace assay {

// All the bytes of one. Each of `headers` ends in CRLF.
std::string Response(int status, const std::string& headers, const std::string& body = "");

// An HTTP server on a free port of 127.0.0.1, with one request to a connection.
class LoopbackServer {
 public:
  // Takes the text of a request, with any body, and gives all the bytes of the response.
  using Handler = std::function<std::string(const std::string& request)>;

  explicit LoopbackServer(Handler handler);
  ~LoopbackServer();

  const std::string& url() const { return url_; }

  // Those that came since the last call.
  std::vector<std::string> TakeRequests();

 private:
  void Serve();

  const Handler handler_;
  FileDescriptor listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace assay
