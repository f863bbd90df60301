#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"

namespace assay {

struct EncodeOptions {
  bool add_special = true;    // Add BOS and EOS, where the model asks for them.
  bool parse_special = true;  // Read "<|im_end|>" and its like as one token, and not as text.
};

// Byte-level BPE or SentencePiece, as a GGUF's metadata describes it. Thread-safe, cheap to copy,
// and independent of the metadata once loaded.
class Tokenizer {
 public:
  static constexpr size_t kMaxTextBytes = size_t{1} << 29;

  // False for a model that works with token ids alone.
  static bool IsPresent(const Metadata& metadata);
  static absl::StatusOr<Tokenizer> Load(const Metadata& metadata);

  int32_t size() const;

  // The BOS that `add_special` puts before a text, if any.
  std::optional<int32_t> start() const;

  // `text` need not be valid UTF-8.
  absl::StatusOr<std::vector<int32_t>> Encode(absl::string_view text,
                                              EncodeOptions options = {}) const;

  // The bytes that a token adds to a reply, which may be part of a character. A control token
  // gives its name. Empty for padding and for an id outside the vocabulary.
  absl::string_view Piece(int32_t token) const;

  // Joins the pieces of a whole text, and takes back the spaces that SentencePiece adds. For a
  // continuation, join Piece() instead.
  std::string Decode(std::span<const int32_t> tokens) const;

  bool EndsGeneration(int32_t token) const;

 private:
  struct Parts;
  explicit Tokenizer(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace assay
