// A text cut into chunks that each run from an empty context, as llama-perplexity and
// llama-imatrix cut it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {

struct ChunkOptions {
  static constexpr int kDefaultLength = 512;

  int length = kDefaultLength;  // Tokens in a chunk: at least one.
  int max_chunks = 0;           // Zero means as many as there are.
  bool parse_special = false;   // See EncodeOptions.
};

struct TextChunks {
  int length = 0;
  std::vector<int32_t> tokens;   // Those of whole chunks, as the text has them.
  std::optional<int32_t> start;  // The model's BOS, if it asks for one.

  int count() const { return static_cast<int>(tokens.size() / length); }

  // What the model runs: `start` takes the place of the chunk's first token.
  std::vector<int32_t> Chunk(int index) const;
};

// Drops what is left over. Less than one chunk is an error.
absl::StatusOr<TextChunks> CutIntoChunks(std::vector<int32_t> tokens, std::optional<int32_t> start,
                                         const ChunkOptions& options);

// Reads UTF-8 with any kind of line end, and without the last one.
absl::StatusOr<TextChunks> ReadTextChunks(const std::string& path, const Tokenizer& tokenizer,
                                          const ChunkOptions& options);

// The `start` for ids that come from elsewhere. It needs no tokenizer that we can run.
absl::StatusOr<std::optional<int32_t>> StartToken(const Metadata& metadata);

}  // namespace assay
