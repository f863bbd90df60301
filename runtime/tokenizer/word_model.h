// What differs between the kinds of tokenizer.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/pair_merger.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {

// Encodes the passages between special tokens.
class WordModel {
 public:
  // For the keys that a file leaves out.
  struct Defaults {
    bool add_bos = false;
    bool needs_bos = false;  // Whatever the file says.
    int32_t bos = kNoToken;
    int32_t eos = kNoToken;
  };

  virtual ~WordModel() = default;

  virtual Defaults defaults() const = 0;

  // The bytes that each token stands for.
  virtual const StringArray& pieces() const = 0;

  // Whether a passage gets a space before it.
  virtual bool AddsSpace(bool starts_text) const = 0;

  // Normalizes a passage and visits its words. No token spans two of them.
  virtual absl::Status Split(absl::string_view passage, bool starts_text,
                             absl::FunctionRef<void(absl::string_view)> visit) const = 0;

  virtual void EncodeWord(absl::string_view word, PairMerger& merger,
                          std::vector<int32_t>& out) const = 0;
};

absl::StatusOr<std::unique_ptr<WordModel>> LoadByteBpe(const Metadata& metadata,
                                                       const Vocabulary& vocabulary);
absl::StatusOr<std::unique_ptr<WordModel>> LoadSentencePiece(const Metadata& metadata,
                                                             const Vocabulary& vocabulary);
absl::StatusOr<std::unique_ptr<WordModel>> LoadGemma4(const Metadata& metadata,
                                                      const Vocabulary& vocabulary);

}  // namespace assay
