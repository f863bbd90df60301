#pragma once

#include <span>
#include <string>

#include "gguf/model_source.h"
#include "pipeline/plan.h"

namespace assay {

// The rules of a recipe that gives these tensors of a plan their types, as TOML. Tensors that
// differ only in their layer share a rule.
std::string FormatRules(const ModelSource& source, const Plan& plan,
                        std::span<const size_t> tensors);

}  // namespace assay
