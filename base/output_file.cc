#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kMode = 0666;  // Less the umask.

absl::Status AlreadyExists(const std::string& path) {
  return absl::AlreadyExistsError(path + " already exists; use --force to replace it");
}

bool NameIsTaken(const std::string& path) {
  struct stat info {};
  return lstat(path.c_str(), &info) == 0;
}

absl::Status CheckTarget(const std::string& path, const OutputOptions& options) {
  if (path.empty()) return InvalidInput("the output needs a name");
  if (!NameIsTaken(path)) return errno == ENOENT ? absl::OkStatus() : FileError("create", path);
  std::error_code ignored;
  for (const std::string& input : options.inputs) {
    if (fs::equivalent(path, input, ignored)) {
      return InvalidInput("the output %s is an input, and inputs are never replaced", path);
    }
  }
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    return InvalidInput("the output %s is a folder, a pipe or a device, not a file", path);
  }
  return options.force ? absl::OkStatus() : AlreadyExists(path);
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::string HiddenPathBeside(const std::string& path) {
  return FolderOf(path) / absl::StrFormat(".assay-%d-%08x.part", getpid(), std::random_device()());
}

}  // namespace

void OutputFile::Unlink::operator()(const std::string* path) const {
  unlink(path->c_str());
  delete path;
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path,
                                              const OutputOptions& options) {
  ASSAY_RETURN_IF_ERROR(CheckTarget(path, options));
  OutputFile file;
  file.path_ = path;
  file.force_ = options.force;
  // Only through /proc can a nameless file be given a name.
  if (NameIsTaken("/proc/self/fd")) {
    file.fd_ =
        FileDescriptor(open(FolderOf(path).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode));
    if (file.fd_.valid()) return file;
  }
  const std::string hidden = HiddenPathBeside(path);
  file.fd_ = FileDescriptor(open(hidden.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kMode));
  if (!file.fd_.valid()) return FileError("create", path);
  file.hidden_path_.reset(new std::string(hidden));
  return file;
}

absl::Status OutputFile::Resize(int64_t size) {
  struct statvfs disk {};
  // Some network file systems report no blocks at all.
  if (fstatvfs(fd_.get(), &disk) == 0 && disk.f_blocks != 0) {
    const uint64_t room = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    if (std::cmp_less(room, size)) {
      return InvalidInput("no space for %s: it needs %s, and the disk has %s free", path_,
                          FormatSize(size), FormatSize(static_cast<int64_t>(room)));
    }
  }
  return ftruncate(fd_.get(), size) == 0 ? absl::OkStatus() : FileError("write", path_);
}

absl::Status OutputFile::WriteAt(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(fd_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("write", path_);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Append(std::span<const std::byte> bytes) {
  return WriteAt(std::exchange(appended_, appended_ + std::ssize(bytes)), bytes);
}

bool OutputFile::LinkAs(const std::string& path) const {
  const std::string self = absl::StrCat("/proc/self/fd/", fd_.get());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

absl::Status OutputFile::Publish() {
  if (hidden_path_ == nullptr) {
    if (LinkAs(path_)) return absl::OkStatus();
    if (errno != EEXIST) return FileError("create", path_);
  }
  // A power cut must not lose the old file along with the new one, and NFS may report a full disk
  // only now.
  if (fdatasync(fd_.get()) != 0) return FileError("write", path_);
  if (!force_ && NameIsTaken(path_)) return AlreadyExists(path_);
  if (hidden_path_ == nullptr) {
    const std::string hidden = HiddenPathBeside(path_);
    if (!LinkAs(hidden)) return FileError("replace", path_);
    hidden_path_.reset(new std::string(hidden));
  }
  if (std::rename(hidden_path_->c_str(), path_.c_str()) != 0) return FileError("replace", path_);
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::string_view contents,
                       const OutputOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, options));
  ASSAY_RETURN_IF_ERROR(file.Append(contents));
  return file.Publish();
}

}  // namespace assay
