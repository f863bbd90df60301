#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/file_descriptor.h"

namespace assay {

// A regular file, mapped read-only. Moving it leaves its bytes where they are.
class MappedFile {
 public:
  static absl::StatusOr<MappedFile> Open(const std::string& path);

  const std::string& path() const { return path_; }
  int descriptor() const { return fd_.get(); }
  int64_t size() const { return static_cast<int64_t>(bytes().size()); }
  std::span<const std::byte> bytes() const { return {data_.get(), data_.get_deleter().size}; }
  absl::string_view text() const {
    return {reinterpret_cast<const char*>(data_.get()), bytes().size()};
  }

  // Copies past the mapping, so that no page becomes resident in this process. Thread-safe.
  absl::Status ReadAt(int64_t offset, std::span<std::byte> out) const;

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* data) const;
  };

  MappedFile() = default;

  std::string path_;
  FileDescriptor fd_;
  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace assay
