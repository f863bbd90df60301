#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/model.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/suite.h"

namespace assay {

// Prose, then digits, code, odd spacing and other scripts, on which tokenizers tend to differ.
absl::string_view BuiltInText();

// Prompts on both sides of the lengths where kernels change, and past the model's horizons, as far
// as the context allows. They are cut from BuiltInText(), or are seeded ids if `tokenizer` is null.
absl::StatusOr<Suite> BuiltInSuite(const Model& model, const Tokenizer* tokenizer);

}  // namespace assay
