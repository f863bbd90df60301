// Runs a text through a model and scores the second half of each chunk.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/text_chunks.h"
#include "verify/measure/base_file.h"
#include "verify/measure/figures.h"
#include "verify/session.h"

namespace assay::measure {

// What the model's rows meet. At most one is set.
struct Counterpart {
  Session* reference = nullptr;
  const BaseReader* base = nullptr;  // Made from the same text.
  BaseWriter* new_base = nullptr;
};

absl::StatusOr<Figures> ScoreText(Session& session, const TextChunks& text,
                                  const Counterpart& counterpart,
                                  absl::FunctionRef<void()> after_chunk);

}  // namespace assay::measure
