#include "base/read_file.h"

#include <fcntl.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/file_descriptor.h"
#include "base/text.h"

namespace assay {

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit) {
  const FileDescriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd.valid()) return FileError("open", path);
  std::string contents;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = read(fd.get(), chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("read", path);
    if (std::ssize(contents) + count > limit) {
      return InvalidInput("%s is larger than the limit of %s", path, FormatSize(limit));
    }
    contents.append(chunk.data(), count);
  }
  return contents;
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path, int64_t limit) {
  constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";
  ASSAY_ASSIGN_OR_RETURN(std::string text, ReadFile(path, limit));
  if (absl::StartsWith(text, "\xff\xfe") || absl::StartsWith(text, "\xfe\xff")) {
    return InvalidInput("%s is UTF-16; save it as UTF-8", path);
  }
  if (absl::StartsWith(text, kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

absl::StatusOr<std::string> ReadLines(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace assay
