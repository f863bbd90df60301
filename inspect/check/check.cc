#include "inspect/check/check.h"

#include "base/status.h"
#include "convert/hub/remote_gguf.h"
#include "inspect/input.h"

namespace assay {

absl::StatusOr<Findings> Check(const std::string& name, SplitParts parts, ThreadPool& pool,
                               const ReadOptions& options) {
  Findings findings;
  const absl::StatusOr<Input> input = Input::Open(name, parts, options);
  if (!input.ok()) {
    if (IsRemoteName(name)) return input.status();
    ASSAY_RETURN_IF_ERROR(MappedFile::Open(name).status());
    findings.Fault(absl::IsNotFound(input.status()) ? "missing" : "damage", "%s",
                   input.status().message());
    return findings;
  }
  CheckStructure(input->index(), findings);
  CheckCodebooks(input->index(), findings);
  CheckTokenizer(input->index(), findings);
  if (input->reader() == nullptr) {
    findings.Warn("unchecked", "the file is remote, so only its header was checked");
  } else {
    ASSAY_RETURN_IF_ERROR(CheckData(*input->reader(), pool, findings));
  }
  return findings;
}

}  // namespace assay
