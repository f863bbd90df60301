#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "inspect/table.h"

namespace assay {

// The range, mean and spread of each of these tensors.
absl::StatusOr<Table> StatsReport(const GgufReader& model, std::span<const size_t> tensors,
                                  ThreadPool& pool);

}  // namespace assay
