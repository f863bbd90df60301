#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "quantize/planner.h"
#include "tests/support/memory_source.h"

namespace assay {

struct ToyShape {
  std::string architecture = "llama";
  uint32_t layers = 16;
  uint32_t key_heads = 8;  // Of 8 heads.
  uint32_t experts = 0;
  int64_t columns = 256;
  bool tied = false;
};

// A decoder's tensors, each of two rows of zeros, in no particular order.
MemorySource ToyModel(const ToyShape& shape = {});

absl::StatusOr<ExplainedPlan> PlanFor(const ModelSource& source, const std::string& recipe,
                                      const PlannerOptions& options = {});

// The planned types of the tensors whose names contain `part`, by layer. Each is one character:
// '2' to '6' for the K types, '8' for Q8_0, 'a' to 'd' for Q4_0, Q4_1, Q5_0 and Q5_1, and 'f',
// 'g' and 'h' for F32, BF16 and F16. 'p' to 't' are IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS and IQ3_S, and
// 'x', 'n' and 'm' are IQ4_XS, IQ4_NL and MXFP4. 'T' and 'D' are types 105 and 106.
std::string PlannedTypes(const ModelSource& source, const std::string& recipe,
                         const std::string& part, const PlannerOptions& options = {});

}  // namespace assay
