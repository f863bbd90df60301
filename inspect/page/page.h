#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "inspect/input.h"

namespace assay {

// One self-contained page about a model, with its errors if `reference` is not null. It names
// files without their folders.
absl::StatusOr<std::string> ModelPage(const Input& model, const Input* reference, ThreadPool& pool);

}  // namespace assay
