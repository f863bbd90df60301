// Carries out a plan: streams slabs of rows from a source, through the codecs, to the writer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "kernels/device.h"
#include "kernels/encode/effort.h"
#include "pipeline/plan.h"

namespace assay {

// Of these, only `effort` changes the bytes.
struct PipelineOptions {
  Effort effort = Effort::kFast;
  Device device;
  int threads = 0;                        // Zero means one per core.
  int64_t max_memory = int64_t{1} << 29;  // For the slabs of all threads together.
  bool replace = false;                   // An existing output, but never a file of the source.
  bool show_progress = false;             // On standard error.
  std::vector<std::string> other_inputs;  // Such as a recipe. They are never replaced either.
};

// OpenDevice() for a checked plan. `auto` takes the CPU if it would finish before a GPU had
// started.
absl::StatusOr<Device> OpenDeviceForPlan(absl::string_view request, const ModelSource& source,
                                         const Plan& plan, const PipelineOptions& options);

// Checks the plan and writes it to `path`, where the file appears only once it is whole. A weight
// that is not finite, or that its new type cannot hold, is an error that names the tensor.
absl::Status WriteModel(const ModelSource& source, const Plan& plan, const std::string& path,
                        const PipelineOptions& options);

}  // namespace assay
