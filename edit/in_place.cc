#include "edit/in_place.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/status.h"
#include "gguf/format.h"
#include "gguf/mix_table_format.h"
#include "gguf/serialize.h"
#include "gguf/split.h"

namespace assay {
namespace {

constexpr int64_t kSectorBytes = 512;

}  // namespace

absl::StatusOr<InPlaceEdit> InPlaceEdit::Open(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const std::unique_ptr<GgufReader> model, GgufReader::Open(path));
  const std::string& first = model->parts()[0].path;
  InPlaceEdit edit;
  edit.has_codebooks_ = std::ranges::any_of(model->tensors(), IsMix, &TensorInfo::type);
  edit.locked_ = FileDescriptor(open(first.c_str(), O_RDWR | O_DSYNC | O_CLOEXEC));
  if (!edit.locked_.valid()) return FileError("change", first);
  // Some network file systems have no locks, and fail in another way.
  const bool busy = flock(edit.locked_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // Read under the lock, so that no finished edit is lost.
  ASSAY_ASSIGN_OR_RETURN(edit.file_, GgufReader::OpenPart(first));
  struct stat locked {};
  struct stat read {};
  struct stat name {};
  if (fstat(edit.locked_.get(), &locked) != 0 ||
      fstat(edit.file_->file(0).descriptor(), &read) != 0 || lstat(first.c_str(), &name) != 0) {
    return FileError("change", first);
  }
  if (busy || read.st_ino != locked.st_ino) {
    return InvalidInput("another program is changing %s", first);
  }
  edit.shared_ = S_ISLNK(name.st_mode) || locked.st_nlink > 1;
  return edit;
}

EditPlan InPlaceEdit::Plan() const {
  EditPlan plan = PlanCopy(*file_);
  plan.keep_tables = true;
  return plan;
}

std::optional<InPlaceEdit::Patch> InPlaceEdit::FindPatch(const Metadata& metadata) const {
  const GgufReader::Part& part = file_->parts()[0];
  std::vector<int64_t> offsets(file_->tensors().size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] = file_->location(i).offset - part.data_offset;
  }
  std::string header = SerializeHeader(metadata, file_->tensors(), offsets, part.big_endian);
  if (DataAlignment(metadata).value_or(0) != part.alignment ||
      AlignUp(std::ssize(header), part.alignment) != part.data_offset ||
      part.size < part.data_offset) {
    return std::nullopt;
  }
  header.resize(std::max<int64_t>(std::ssize(header), part.header_end));
  const absl::string_view old = file_->file(0).text().substr(0, header.size());
  const int64_t first = std::ranges::mismatch(header, old).in1 - header.begin();
  if (first == std::ssize(header)) return Patch{};
  const int64_t end =
      header.rend() - std::mismatch(header.rbegin(), header.rend(), old.rbegin()).first;
  // A file-size limit would cut the write short.
  if (shared_ || first / kSectorBytes != (end - 1) / kSectorBytes ||
      end > OutputFile::SizeLimit()) {
    return std::nullopt;
  }
  return Patch{first, header.substr(first, end - first)};
}

absl::StatusOr<InPlaceEdit::Method> InPlaceEdit::Choose(const EditPlan& plan) const {
  ASSAY_RETURN_IF_ERROR(LayOutEdit(plan).status());
  ASSAY_ASSIGN_OR_RETURN(const SplitInfo split, ReadSplitInfo(plan.metadata));
  if (split.count > 1 && DataAlignment(plan.metadata).value_or(0) != file_->parts()[0].alignment) {
    return InvalidInput("a new alignment changes every part: give an output and --keep-split");
  }
  if (has_codebooks_ && MixScope::Of(plan.metadata) != MixScope::Of(file_->metadata())) {
    return InvalidInput(
        "the tables of codebooks depend on the architecture, its layers and its output groups: "
        "give an output, so that they are made anew");
  }
  const std::optional<Patch> patch = FindPatch(plan.metadata);
  if (!patch) return Method::kReplace;
  return patch->bytes.empty() ? Method::kNothing : Method::kPatch;
}

absl::Status InPlaceEdit::Apply(const EditPlan& plan) const {
  ASSAY_ASSIGN_OR_RETURN(const Method method, Choose(plan));
  const std::string& path = file_->parts()[0].path;
  if (method == Method::kNothing) return absl::OkStatus();
  if (method == Method::kReplace) {
    return WriteEdit(plan, path, {.force = true, .keep_permissions = true});
  }
  const Patch patch = *FindPatch(plan.metadata);
  const ssize_t count = pwrite(locked_.get(), patch.bytes.data(), patch.bytes.size(), patch.offset);
  return count == std::ssize(patch.bytes) ? absl::OkStatus() : FileError("write", path);
}

}  // namespace assay
