// Which tokens can have given the text of a reply.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/audit/reply.h"

namespace assay::audit {

// A vocabulary as engines show it.
class Spelling {
 public:
  static absl::StatusOr<Spelling> Load(const Metadata& metadata);

  const Tokenizer& tokenizer() const { return tokenizer_; }

  // Engines leave special tokens out of the text.
  bool MayBeHidden(int32_t token) const;

  // By its id, unless the bytes belie that.
  std::optional<int32_t> Find(const NamedToken& token) const;

 private:
  explicit Spelling(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  Tokenizer tokenizer_;
  std::vector<bool> special_;
  absl::flat_hash_map<absl::string_view, int32_t> by_piece_;
};

// The text is what users get, so it is what counts. Ids and log-probabilities that come with it
// are used only if they spell all of it.
class Transcript {
 public:
  // How far some tokens have come.
  struct Cursor {
    size_t byte = 0;
    size_t entry = 0;

    bool operator==(const Cursor& other) const = default;
  };

  // Both must outlive this.
  Transcript(const Spelling& spelling, const EngineReply& reply);

  bool IsAtEnd(Cursor at) const { return at.byte == text_.size() && at.entry == entries_.size(); }

  // The token that the engine says it chose here.
  std::optional<int32_t> NamedAt(Cursor at) const;

  // Nothing if `token` cannot come here, and `at` itself if it would leave no trace. Engines drop
  // special tokens, white space at either end of the reasoning and of the text, and a last
  // character that is not whole.
  std::optional<Cursor> After(Cursor at, int32_t token) const;

  // What the engine found likeliest, if one entry covers just this step.
  const std::vector<NamedToken>* LikeliestBetween(Cursor from, Cursor to) const;

  // Up to `count` tokens that probably come next.
  Tokens Guess(Cursor at, size_t count) const;

 private:
  struct Entry {
    size_t begin = 0;
    size_t end = 0;
    std::optional<int32_t> token;
    const std::vector<NamedToken>* likeliest = nullptr;
  };

  bool AddEntry(const NamedToken& named, const std::vector<NamedToken>* likeliest);
  std::optional<size_t> EndOfText(size_t begin, absl::string_view piece) const;
  std::optional<size_t> EndOfToken(size_t begin, int32_t token) const;

  const Spelling& spelling_;
  std::string text_;
  size_t reasoning_end_;
  std::vector<Entry> entries_;
};

}  // namespace assay::audit
