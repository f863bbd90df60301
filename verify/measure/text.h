// The text that a model is measured on.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "runtime/text_chunks.h"
#include "verify/measure/base_file.h"
#include "verify/session.h"

namespace assay::measure {

struct TextOptions {
  std::string file;
  std::string token_file;
  // A length of zero means the default, or the model's context if that is shorter.
  ChunkOptions chunks = {.length = 0};

  const std::string& path() const { return file.empty() ? token_file : file; }
};

absl::StatusOr<TextChunks> ReadText(const TextOptions& options, Session& session);

// A base file brings its own text, so any that the options name must be the same.
absl::StatusOr<TextChunks> TextOfBase(const BaseReader& base, const TextOptions& options,
                                      Session& session);

// Finds an id outside the vocabulary now, and not hours into a run.
absl::Status CheckFits(const TextChunks& text, Session& session);

}  // namespace assay::measure
