#include "runtime/text_chunks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/read_file.h"
#include "base/status.h"
#include "runtime/tokenizer/keys.h"

namespace assay {

std::vector<int32_t> TextChunks::Chunk(int index) const {
  const auto first = tokens.begin() + int64_t{index} * length;
  std::vector<int32_t> chunk(first, first + length);
  chunk.front() = start.value_or(chunk.front());
  return chunk;
}

absl::StatusOr<TextChunks> CutIntoChunks(std::vector<int32_t> tokens, std::optional<int32_t> start,
                                         const ChunkOptions& options) {
  int64_t count = std::ssize(tokens) / options.length;
  if (count == 0) {
    return InvalidInput("%d tokens are too few for one chunk of %d", tokens.size(), options.length);
  }
  if (options.max_chunks > 0) count = std::min<int64_t>(count, options.max_chunks);
  tokens.resize(count * options.length);
  tokens.shrink_to_fit();
  return TextChunks{options.length, std::move(tokens), start};
}

absl::StatusOr<TextChunks> ReadTextChunks(const std::string& path, const Tokenizer& tokenizer,
                                          const ChunkOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadLines(path));
  if (absl::StrContains(text, '\0')) {
    return InvalidInput("%s has zero bytes in it, so it is not UTF-8 text", path);
  }
  ASSAY_ASSIGN_OR_RETURN(
      std::vector<int32_t> tokens,
      tokenizer.Encode(absl::StripSuffix(text, "\n"),
                       {.add_special = false, .parse_special = options.parse_special}));
  const std::optional<int32_t> start = tokenizer.start();
  if (start) tokens.insert(tokens.begin(), *start);
  absl::StatusOr<TextChunks> chunks = CutIntoChunks(std::move(tokens), start, options);
  if (!chunks.ok()) return WithContext(chunks.status(), path);
  return chunks;
}

absl::StatusOr<std::optional<int32_t>> StartToken(const Metadata& metadata) {
  namespace keys = tokenizer_keys;
  if (!Tokenizer::IsPresent(metadata)) return std::nullopt;
  const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::Load(metadata);
  if (tokenizer.ok()) return tokenizer->start();
  if (!metadata.Has(keys::kAddBos)) {
    return WithContext(tokenizer.status(),
                       absl::StrCat("set ", keys::kAddBos, " to say if a chunk starts with BOS"));
  }
  ASSAY_ASSIGN_OR_RETURN(const bool adds, metadata.GetBool(keys::kAddBos));
  if (!adds) return std::nullopt;
  ASSAY_ASSIGN_OR_RETURN(const int64_t token, metadata.GetInt(keys::kBos));
  if (token < 0 || token > INT32_MAX) return InvalidInput("%s names no token", keys::kBos);
  return static_cast<int32_t>(token);
}

}  // namespace assay
