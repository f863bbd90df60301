#include "verify/measure/text.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "verify/tokens.h"

namespace assay::measure {

absl::StatusOr<TextChunks> ReadText(const TextOptions& options, Session& session) {
  ChunkOptions cutting = options.chunks;
  if (cutting.length == 0) {
    ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
    cutting.length = std::min(ChunkOptions::kDefaultLength, model->context_length());
  }
  if (cutting.length < kMinChunkLength) {
    return InvalidInput("a chunk needs %d tokens, not %d", kMinChunkLength, cutting.length);
  }
  if (!options.file.empty()) {
    ASSAY_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, session.tokenizer());
    return ReadTextChunks(options.file, *tokenizer, cutting);
  }
  ASSAY_ASSIGN_OR_RETURN(Tokens tokens, ReadTokenFile(options.token_file));
  ASSAY_ASSIGN_OR_RETURN(const auto start, StartToken(session.file().metadata()));
  absl::StatusOr<TextChunks> text = CutIntoChunks(std::move(tokens), start, cutting);
  if (!text.ok()) return WithContext(text.status(), options.token_file);
  return text;
}

absl::StatusOr<TextChunks> TextOfBase(const BaseReader& base, const TextOptions& options,
                                      Session& session) {
  if (const int length = options.chunks.length; length != 0 && length != base.length()) {
    return InvalidInput("the base file has chunks of %d tokens, not %d", base.length(), length);
  }
  if (options.path().empty()) {
    ASSAY_ASSIGN_OR_RETURN(const auto start, StartToken(session.file().metadata()));
    return TextChunks{base.length(), base.tokens(), start};
  }
  TextOptions same = options;
  same.chunks.length = base.length();
  same.chunks.max_chunks = static_cast<int>(base.tokens().size() / base.length());
  ASSAY_ASSIGN_OR_RETURN(TextChunks text, ReadText(same, session));
  const auto differs = std::ranges::mismatch(text.tokens, base.tokens()).in1;
  if (differs == text.tokens.end()) return text;
  return InvalidInput(
      "%s differs from the base file's text at token %d; leave it out to use the base file's",
      options.path(), differs - text.tokens.begin());
}

absl::Status CheckFits(const TextChunks& text, Session& session) {
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  const auto stray = std::ranges::find_if(
      text.tokens, [size = model->vocabulary()](int32_t id) { return id < 0 || id >= size; });
  if (stray == text.tokens.end()) return absl::OkStatus();
  return InvalidInput("token %d of the text is %d, which is not among the model's %d",
                      stray - text.tokens.begin(), *stray, model->vocabulary());
}

}  // namespace assay::measure
