#include "convert/checkpoint_files.h"

#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file_descriptor.h"
#include "base/read_file.h"
#include "base/status.h"

namespace assay {

absl::StatusOr<std::optional<std::string>> CheckpointFiles::Find(const std::string& name) {
  if (!IsContainedPath(name)) return InvalidInput("\"%s\" lies outside the checkpoint", name);
  ASSAY_ASSIGN_OR_RETURN(std::optional<std::string> path, Locate(name));
  if (path) found_.insert(*path);
  return path;
}

absl::StatusOr<JsonTree> CheckpointFiles::ReadJson(const std::string& name) {
  ASSAY_ASSIGN_OR_RETURN(const std::optional<std::string> path, Find(name));
  if (!path) return JsonTree();
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(*path));
  absl::StatusOr<JsonTree> json = JsonTree::Parse(text);
  if (!json.ok()) return WithContext(json.status(), name);
  return json;
}

absl::Status FolderFiles::Missing(const std::string& name) const {
  return absl::NotFoundError(absl::StrCat("the folder has no ", name));
}

absl::StatusOr<std::optional<std::string>> FolderFiles::Locate(const std::string& name) {
  const std::string path = folder_ + "/" + name;
  struct stat info {};
  // A dangling link counts, so that a half-copied snapshot is an error and not a lesser model.
  if (lstat(path.c_str(), &info) == 0) return path;
  if (errno == ENOENT) return std::nullopt;
  return FileError("read", path);
}

bool IsContainedPath(absl::string_view name) {
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    if (part.empty() || part == "." || part == ".." || absl::StrContains(part, '\0')) return false;
  }
  return true;
}

}  // namespace assay
