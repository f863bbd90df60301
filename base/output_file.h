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
#include "base/mapped_file.h"

namespace assay {

struct OutputOptions {
  bool force = false;               // Replace an existing file.
  std::vector<std::string> inputs;  // Never replaced, under any of their names.
  bool keep_permissions = false;    // Those of the file that is replaced, and its owner if allowed.
  // If set, the unfinished file has this name and outlives a failure. One that is already there is
  // taken over with its bytes, unless another process is writing it.
  std::string keep_as;
};

// A file that gets its name only when it is whole. Until then it has none, so a kill leaves
// nothing behind; where the file system cannot do that, as on NFS, it has a hidden one.
class OutputFile {
 public:
  // Makes every check that it can now, before the caller's work starts.
  static absl::StatusOr<OutputFile> Create(const std::string& path, const OutputOptions& options);

  const std::string& path() const { return path_; }

  // In bytes. They are INT64_MAX where there is no limit, or none is known.
  int64_t FreeSpace() const;
  static int64_t SizeLimit();
  int64_t UsedSpace() const;  // What the file has taken of the disk so far.

  // Sets the size, with zeros wherever nothing is written. Fails if the disk has no room for it.
  absl::Status Resize(int64_t size);

  // Thread-safe.
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes);

  // A file system with reflinks, such as XFS or Btrfs, shares the blocks instead of copying them if
  // both offsets lie at the same place within a block. Thread-safe.
  static constexpr int64_t kBlockBytes = 4096;
  absl::Status CopyAt(int64_t offset, const MappedFile& from, int64_t from_offset, int64_t size);

  // Writes after what was appended before.
  absl::Status Append(std::span<const std::byte> bytes);
  absl::Status Append(absl::string_view text) { return Append(std::as_bytes(std::span(text))); }

  // Gives the file its name, in one step. Without this call the file vanishes.
  absl::Status Publish();

  // Publishes all of these files, which share a folder, or none. Old and new files never bear
  // their names at the same time, and the first name is missing for as long as any other is. Only
  // SIGKILL or a power cut can stop the exchange, and the old files are then in `.assay-*.old`.
  static absl::Status PublishTogether(std::span<OutputFile> files);

 private:
  struct Unlink {
    bool keep;
    void operator()(const std::string* path) const;
  };

  OutputFile() = default;

  absl::Status OpenUnnamed();
  absl::Status OpenKept(const OutputOptions& options);
  absl::Status Sync() const;
  bool LinkAs(const std::string& path) const;
  bool TakeName() const;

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
