#include "convert/open_model.h"

#include <filesystem>

#include "absl/strings/strip.h"
#include "base/cli.h"
#include "base/status.h"
#include "convert/checkpoint.h"
#include "convert/hub/hub_files.h"
#include "gguf/reader.h"

namespace assay {
namespace {

constexpr char kHubPrefix[] = "hf:";

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

absl::StatusOr<std::unique_ptr<CheckpointFiles>> OpenFiles(const std::string& name) {
  if (absl::string_view rest = name; absl::ConsumePrefix(&rest, kHubPrefix)) {
    ASSAY_ASSIGN_OR_RETURN(HubSettings settings, HubSettings::FromEnvironment());
    ASSAY_ASSIGN_OR_RETURN(auto files, HubFiles::Open(rest, std::move(settings)));
    if (!files->outage().ok()) {
      PrintNote(absl::StrCat("using the cached copy: ", files->outage().message()));
    }
    return files;
  }
  if (IsFolder(name)) return std::make_unique<FolderFiles>(name);
  return InvalidInput(
      "not a folder; a checkpoint is the folder of its config.json, or hf:owner/name");
}

absl::StatusOr<std::unique_ptr<ModelSource>> OpenWithNotes(const std::string& name) {
  ASSAY_ASSIGN_OR_RETURN(const auto files, OpenFiles(name));
  ASSAY_ASSIGN_OR_RETURN(auto checkpoint, Checkpoint::Open(*files));
  for (const std::string& note : checkpoint->notes()) PrintNote(note);
  return checkpoint;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> OpenCheckpoint(const std::string& name) {
  auto checkpoint = OpenWithNotes(name);
  if (!checkpoint.ok()) return WithContext(checkpoint.status(), name);
  return checkpoint;
}

absl::StatusOr<std::unique_ptr<ModelSource>> OpenModel(const std::string& name) {
  if (name.starts_with(kHubPrefix) || IsFolder(name)) return OpenCheckpoint(name);
  return GgufReader::Open(name);
}

}  // namespace assay
