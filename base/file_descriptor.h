#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/status.h"

namespace assay {

// Closes its descriptor, if it has one.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

// "cannot ACTION PATH: " and the cause in errno. Unlike absl::ErrnoToStatus it never gives
// kUnavailable, which we keep for devices.
inline absl::Status FileError(absl::string_view action, absl::string_view path) {
  const int cause = errno;
  return {cause == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kInvalidArgument,
          absl::StrCat("cannot ", action, " ", path, ": ", std::generic_category().message(cause))};
}

}  // namespace assay
