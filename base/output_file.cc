#include "base/output_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>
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

std::string HiddenPathBeside(const std::string& path, absl::string_view extension = "part") {
  return FolderOf(path) /
         absl::StrFormat(".assay-%d-%08x.%s", getpid(), std::random_device()(), extension);
}

absl::Status CopyPermissions(const std::string& from, const FileDescriptor& to) {
  struct stat old {};
  if (stat(from.c_str(), &old) != 0) return FileError("replace", from);
  // Only root may give a file away, but any member may keep its group.
  [[maybe_unused]] const bool kept =
      fchown(to.get(), old.st_uid, old.st_gid) == 0 || fchown(to.get(), -1, old.st_gid) == 0;
  return fchmod(to.get(), old.st_mode & 0777) == 0 ? absl::OkStatus() : FileError("replace", from);
}

// Makes signals such as Ctrl-C wait.
class SignalHold {
 public:
  SignalHold() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalHold() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;

 private:
  sigset_t before_;
};

// Holds old files, under their own names, while new ones take their places.
class OldFiles {
 public:
  absl::Status MoveAside(const std::string& path) {
    if (folder_.empty()) {
      const std::string folder = HiddenPathBeside(path, "old");
      if (mkdir(folder.c_str(), 0777) != 0) return FileError("replace", path);
      folder_ = folder;
    }
    if (std::rename(path.c_str(), Aside(path).c_str()) != 0) return FileError("replace", path);
    paths_.push_back(path);
    return absl::OkStatus();
  }

  // Adds to `cause` where the files are, if some cannot return.
  absl::Status Restore(const absl::Status& cause) {
    for (; !paths_.empty(); paths_.pop_back()) {
      std::rename(Aside(paths_.back()).c_str(), paths_.back().c_str());
    }
    if (folder_.empty() || rmdir(folder_.c_str()) == 0) return cause;
    return InvalidInput("%s; earlier files are in %s", cause.message(), folder_.string());
  }

  void Discard() {
    for (const std::string& path : paths_) unlink(Aside(path).c_str());
    if (!folder_.empty()) rmdir(folder_.c_str());
  }

 private:
  fs::path Aside(const fs::path& path) const { return folder_ / path.filename(); }

  fs::path folder_;
  std::vector<std::string> paths_;
};

}  // namespace

void OutputFile::Unlink::operator()(const std::string* path) const {
  if (!keep) unlink(path->c_str());
  delete path;
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path,
                                              const OutputOptions& options) {
  ASSAY_RETURN_IF_ERROR(CheckTarget(path, options));
  OutputFile file;
  file.path_ = path;
  file.force_ = options.force;
  ASSAY_RETURN_IF_ERROR(options.keep_as.empty() ? file.OpenUnnamed() : file.OpenKept(options));
  if (options.keep_permissions) ASSAY_RETURN_IF_ERROR(CopyPermissions(path, file.fd_));
  return file;
}

absl::Status OutputFile::OpenUnnamed() {
  // Only through /proc can a nameless file be given a name.
  if (NameIsTaken("/proc/self/fd")) {
    fd_ = FileDescriptor(open(FolderOf(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode));
    if (fd_.valid()) return absl::OkStatus();
  }
  const std::string hidden = HiddenPathBeside(path_);
  fd_ = FileDescriptor(open(hidden.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kMode));
  if (!fd_.valid()) return FileError("create", path_);
  hidden_path_.reset(new std::string(hidden));
  return absl::OkStatus();
}

absl::Status OutputFile::OpenKept(const OutputOptions& options) {
  const std::string& kept = options.keep_as;
  ASSAY_RETURN_IF_ERROR(CheckTarget(kept, {.force = true, .inputs = options.inputs}));
  fd_ = FileDescriptor(open(kept.c_str(), O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, kMode));
  if (!fd_.valid()) return FileError("create", kept);
  const bool locked_out = flock(fd_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // The last holder of the lock may have published the file since we opened it.
  struct stat opened {
  }, named{};
  if (locked_out || fstat(fd_.get(), &opened) != 0 || stat(kept.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino) {
    return InvalidInput("another run is writing %s", kept);
  }
  if (opened.st_nlink > 1)
    return InvalidInput("%s has another name too, so it cannot change", kept);
  hidden_path_ = {new std::string(kept), Unlink{.keep = true}};
  return absl::OkStatus();
}

int64_t OutputFile::UsedSpace() const {
  struct stat info {};
  return fstat(fd_.get(), &info) == 0 ? info.st_blocks * S_BLKSIZE : 0;
}

int64_t OutputFile::FreeSpace() const {
  struct statvfs disk {};
  // Some network file systems report no blocks at all.
  if (fstatvfs(fd_.get(), &disk) != 0 || disk.f_blocks == 0) return INT64_MAX;
  const uint64_t bytes = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
  return static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX));
}

int64_t OutputFile::SizeLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0) return INT64_MAX;
  return static_cast<int64_t>(std::min<uint64_t>(limit.rlim_cur, INT64_MAX));
}

absl::Status OutputFile::Resize(int64_t size) {
  if (const int64_t room = FreeSpace(); room < size - UsedSpace()) {
    return InvalidInput("no space for %s: it needs %s, and the disk has %s free", path_,
                        FormatSize(size), FormatSize(room));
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

absl::Status OutputFile::CopyAt(int64_t offset, const MappedFile& from, int64_t from_offset,
                                int64_t size) {
  // On ext4, aligned pieces that stay in the cache take half the time of copy_file_range().
  constexpr int64_t kPiece = 1 << 18;
  std::vector<std::byte> buffer(std::min(size, kPiece));
  const auto copy = [&](int64_t first, int64_t end) -> absl::Status {
    // Only a hint: ext4 then skips its accounting for each block.
    if (end - first >= kPiece) fallocate(fd_.get(), FALLOC_FL_KEEP_SIZE, first, end - first);
    while (first < end) {
      const auto piece = std::span(buffer).first(std::min(end - first, kPiece - first % kPiece));
      ASSAY_RETURN_IF_ERROR(from.ReadAt(from_offset + first - offset, piece));
      ASSAY_RETURN_IF_ERROR(WriteAt(first, piece));
      first += std::ssize(piece);
    }
    return absl::OkStatus();
  };
  const int64_t first = (offset + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  const int64_t end = (offset + size) / kBlockBytes * kBlockBytes;
  const file_clone_range blocks = {
      .src_fd = from.descriptor(),
      .src_offset = static_cast<uint64_t>(from_offset + first - offset),
      .src_length = static_cast<uint64_t>(end - first),
      .dest_offset = static_cast<uint64_t>(first)};
  if (first >= end || ioctl(fd_.get(), FICLONERANGE, &blocks) != 0)
    return copy(offset, offset + size);
  ASSAY_RETURN_IF_ERROR(copy(offset, first));
  return copy(end, offset + size);
}

absl::Status OutputFile::Append(std::span<const std::byte> bytes) {
  return WriteAt(std::exchange(appended_, appended_ + std::ssize(bytes)), bytes);
}

bool OutputFile::LinkAs(const std::string& path) const {
  const std::string self = absl::StrCat("/proc/self/fd/", fd_.get());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

bool OutputFile::TakeName() const {
  return hidden_path_ ? std::rename(hidden_path_->c_str(), path_.c_str()) == 0 : LinkAs(path_);
}

// A power cut must not lose the old file along with the new one, and NFS may report a full disk
// only now.
absl::Status OutputFile::Sync() const {
  return fdatasync(fd_.get()) == 0 ? absl::OkStatus() : FileError("write", path_);
}

absl::Status OutputFile::Publish() {
  if (hidden_path_ == nullptr) {
    if (LinkAs(path_)) return absl::OkStatus();
    if (errno != EEXIST) return FileError("create", path_);
  }
  ASSAY_RETURN_IF_ERROR(Sync());
  if (!force_ && NameIsTaken(path_)) return AlreadyExists(path_);
  if (hidden_path_ == nullptr) {
    const std::string hidden = HiddenPathBeside(path_);
    if (!LinkAs(hidden)) return FileError("replace", path_);
    hidden_path_.reset(new std::string(hidden));
  }
  return TakeName() ? absl::OkStatus() : FileError("replace", path_);
}

absl::Status OutputFile::PublishTogether(std::span<OutputFile> files) {
  if (files.size() == 1) return files[0].Publish();
  if (std::any_of(files.begin(), files.end(), [](const OutputFile& file) {
        return file.hidden_path_ != nullptr || NameIsTaken(file.path_);
      })) {
    for (const OutputFile& file : files) ASSAY_RETURN_IF_ERROR(file.Sync());
  }
  const SignalHold hold;
  OldFiles old;
  for (const OutputFile& file : files) {
    if (!NameIsTaken(file.path_)) continue;
    const absl::Status status = file.force_ ? old.MoveAside(file.path_) : AlreadyExists(file.path_);
    if (!status.ok()) return old.Restore(status);
  }
  for (size_t left = files.size(); left > 0; --left) {
    if (files[left - 1].TakeName()) continue;
    const absl::Status status = FileError("create", files[left - 1].path_);
    for (const OutputFile& named : files.subspan(left)) unlink(named.path_.c_str());
    return old.Restore(status);
  }
  old.Discard();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::string_view contents,
                       const OutputOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, options));
  ASSAY_RETURN_IF_ERROR(file.Append(contents));
  return file.Publish();
}

}  // namespace assay
