#include "pipeline/journal.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/strings/strip.h"
#include "base/mapped_file.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr char kJournalName[] = "assay-journal";
constexpr char kDataName[] = "assay-data";

}  // namespace

std::string UnfinishedFolder(const std::string& output) {
  return absl::StrCat(absl::StripSuffix(output, ".gguf"), ".unfinished");
}

Journal::Journal(std::string folder, OutputFile file)
    : folder_(std::move(folder)), file_(std::move(file)) {}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(const std::string& output, int64_t segments,
                                                       const std::vector<std::string>& inputs) {
  const std::string folder = UnfinishedFolder(output);
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return FileError("create", folder);
  const std::string path = absl::StrCat(folder, "/", kJournalName);
  ASSAY_ASSIGN_OR_RETURN(
      OutputFile file,
      OutputFile::Create(path, {.force = true, .inputs = inputs, .keep_as = path}));
  std::unique_ptr<Journal> journal(new Journal(folder, std::move(file)));

  ASSAY_ASSIGN_OR_RETURN(const MappedFile stored, MappedFile::Open(path));
  journal->claims_.resize(segments);
  const std::span<std::byte> claims = std::as_writable_bytes(std::span(journal->claims_));
  ASSAY_RETURN_IF_ERROR(
      stored.ReadAt(0, claims.first(std::min(std::ssize(claims), stored.size()))));
  journal->has_work_ = stored.size() > 0;
  return journal;
}

std::string Journal::DataPath() const { return absl::StrCat(folder_, "/", kDataName); }

MixCodebooks Journal::ClaimedCodebooks(int64_t segment) const {
  MixCodebooks codebooks;
  std::memcpy(codebooks.levels, claims_[segment].levels, sizeof(codebooks.levels));
  return codebooks;
}

absl::Status Journal::Record(int64_t segment, uint64_t receipt, const MixCodebooks& codebooks) {
  has_work_ = true;
  Entry entry = {receipt};
  std::memcpy(entry.levels, codebooks.levels, sizeof(entry.levels));
  return file_.WriteAt(segment * int64_t{sizeof(entry)}, std::as_bytes(std::span(&entry, 1)));
}

void Journal::Discard() const {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.path().filename().string().starts_with(kDataName)) fs::remove(entry, ignored);
  }
  fs::remove(file_.path(), ignored);  // Last, since it holds the lock.
  rmdir(folder_.c_str());
}

}  // namespace assay
