// Looks for damage and mistakes in a model of any architecture.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "inspect/check/findings.h"

namespace assay {

// A file that cannot be parsed is a finding. One that cannot be reached is an error.
absl::StatusOr<Findings> Check(const std::string& name, SplitParts parts, ThreadPool& pool,
                               const ReadOptions& options = {});

// The steps of Check(), a file each.
void CheckStructure(const GgufIndex& model, Findings& findings);
void CheckCodebooks(const GgufIndex& model, Findings& findings);
void CheckTokenizer(const GgufIndex& model, Findings& findings);
absl::Status CheckData(const GgufReader& model, ThreadPool& pool, Findings& findings);

}  // namespace assay
