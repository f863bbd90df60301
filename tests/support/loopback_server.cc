#include "tests/support/loopback_server.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>
#include <utility>

namespace assay {
namespace {

std::string ReadRequest(int client) {
  std::string request;
  for (char c = 0; !request.ends_with("\r\n\r\n") && read(client, &c, 1) == 1;) request += c;
  const std::string key = "Content-Length: ";
  const size_t length = request.find(key);
  if (length == std::string::npos) return request;
  std::string body(std::stoul(request.substr(length + key.size())), '\0');
  recv(client, body.data(), body.size(), MSG_WAITALL);
  return request + body;
}

}  // namespace

std::string Response(int status, const std::string& headers, const std::string& body) {
  return absl::StrFormat("HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %d\r\n%s\r\n%s",
                         status, body.size(), headers, body);
}

LoopbackServer::LoopbackServer(Handler handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  EXPECT_TRUE(bind(listener_.get(), generic, size) == 0 && listen(listener_.get(), 8) == 0 &&
              getsockname(listener_.get(), generic, &size) == 0);
  url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));
  setenv("no_proxy", "127.0.0.1", 1);
  thread_ = std::thread([this] { Serve(); });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

std::vector<std::string> LoopbackServer::TakeRequests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void LoopbackServer::Serve() {
  while (true) {
    const FileDescriptor client(accept(listener_.get(), nullptr, nullptr));
    if (!client.valid()) return;
    const std::string request = ReadRequest(client.get());
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
    const std::string response = handler_(request);
    send(client.get(), response.data(), response.size(), MSG_NOSIGNAL);
  }
}

}  // namespace assay
