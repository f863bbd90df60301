#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file_descriptor.h"
#include "edit/edit_plan.h"

namespace assay {

// Changes the metadata of a model under its own name. Whatever stops it, the name holds the old
// file or the new one, whole. Of a split set, only the first part is touched.
class InPlaceEdit {
 public:
  enum class Method {
    kNothing,  // The metadata is the same.
    kPatch,    // All changed bytes lie in one sector, which a disk writes entirely or not at all.
    kReplace,  // A new file is written, and takes the name in one step.
  };

  // Refuses a file that is read-only, or that another edit holds.
  static absl::StatusOr<InPlaceEdit> Open(const std::string& path);

  // The file that holds the metadata, with its `split.*` keys.
  const GgufReader& file() const { return *file_; }

  // The file as it is. Its tables of codebooks may serve other parts, and so stay untouched.
  EditPlan Plan() const;

  // `plan` is Plan() with other metadata.
  absl::StatusOr<Method> Choose(const EditPlan& plan) const;
  absl::Status Apply(const EditPlan& plan) const;

 private:
  struct Patch {
    int64_t offset = 0;
    std::string bytes;
  };

  InPlaceEdit() = default;

  // Nothing if the file has to be replaced.
  std::optional<Patch> FindPatch(const Metadata& metadata) const;

  std::unique_ptr<GgufReader> file_;
  FileDescriptor locked_;
  bool has_codebooks_ = false;  // In any part.
  bool shared_ = false;         // Other names lead to the same bytes, and must not see the change.
};

}  // namespace assay
