#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/file_descriptor.h"

namespace assay {

struct OutputOptions {
  bool force = false;               // Replace an existing file.
  std::vector<std::string> inputs;  // Never replaced, under any of their names.
};

// A file that gets its name only when it is whole. Until then it has none, so a kill leaves
// nothing behind; where the file system cannot do that, as on NFS, it has a hidden one.
class OutputFile {
 public:
  // Makes every check that it can now, before the caller's work starts.
  static absl::StatusOr<OutputFile> Create(const std::string& path, const OutputOptions& options);

  // Sets the size, with zeros wherever nothing is written. Fails if the disk has no room for it.
  absl::Status Resize(int64_t size);

  // Thread-safe.
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes);

  // Writes after what was appended before.
  absl::Status Append(std::span<const std::byte> bytes);
  absl::Status Append(absl::string_view text) { return Append(std::as_bytes(std::span(text))); }

  // Gives the file its name, in one step. Without this call the file vanishes.
  absl::Status Publish();

 private:
  struct Unlink {
    void operator()(const std::string* path) const;
  };

  OutputFile() = default;

  bool LinkAs(const std::string& path) const;

  std::string path_;
  bool force_ = false;
  int64_t appended_ = 0;
  FileDescriptor fd_;
  std::unique_ptr<const std::string, Unlink> hidden_path_;
};

// Creates, fills and publishes a file.
absl::Status WriteFile(const std::string& path, absl::string_view contents,
                       const OutputOptions& options = {});

}  // namespace assay
