#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace assay {

void MappedFile::Unmap::operator()(std::byte* data) const { munmap(data, size); }

absl::StatusOr<MappedFile> MappedFile::Open(const std::string& path) {
  MappedFile file;
  file.path_ = path;
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  file.fd_ = FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info {};
  if (!file.fd_.valid() || fstat(file.fd_.get(), &info) != 0) return FileError("open", path);
  if (!S_ISREG(info.st_mode)) {
    return InvalidInput("%s is a %s, not a file", path,
                        S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return file;
  void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.fd_.get(), 0);
  if (data == MAP_FAILED) return FileError("map", path);
  file.data_ = {static_cast<std::byte*>(data), Unmap{size}};
  return file;
}

absl::Status MappedFile::ReadAt(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(fd_.get(), out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("read", path_);
    if (count == 0) return InvalidInput("%s is truncated: it has no byte %d", path_, offset);
    out = out.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

}  // namespace assay
