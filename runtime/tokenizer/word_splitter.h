#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

// Cuts text into words with a pre-tokenizer's patterns. Thread-safe.
class WordSplitter {
 public:
  using Visit = absl::FunctionRef<void(absl::string_view word)>;

  // No pattern may match an empty text.
  static absl::StatusOr<WordSplitter> Create(std::span<const std::string> patterns);

  // Visits words that together are `text`. A run of bytes that are not UTF-8 is a word of its own.
  absl::Status Split(absl::string_view text, Visit visit) const;

 private:
  struct Pattern;
  class Search;

  std::vector<std::shared_ptr<const Pattern>> patterns_;
};

}  // namespace assay
