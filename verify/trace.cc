#include "verify/trace.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "verify/hash.h"

namespace assay {

absl::Status Trace::Extend(Context& context, std::span<const int32_t> tokens, ThreadPool& pool) {
  const size_t start = context.position();
  hashes.resize(start + tokens.size());
  likeliest.resize(start);
  return context.Evaluate(
      tokens, 0, [&](size_t first, std::span<const float> logits, std::span<const int32_t> best) {
        const size_t width = logits.size() / best.size();
        pool.ParallelFor(std::ssize(best), [&](int64_t row, int /*worker*/) {
          hashes[start + first + row] =
              HashBytes(std::as_bytes(logits.subspan(row * width, width)));
        });
        likeliest.insert(likeliest.end(), best.begin(), best.end());
        return absl::OkStatus();
      });
}

std::string Trace::RangeHash(int first, int last) const {
  return HexHash(std::as_bytes(std::span(hashes).subspan(first, last - first + 1)));
}

std::string ResponseHash(std::span<const int32_t> reply) { return HexHash(std::as_bytes(reply)); }

std::string ReplyText(const Tokenizer& tokenizer, std::span<const int32_t> reply) {
  std::string bytes;
  for (const int32_t token : reply) absl::StrAppend(&bytes, tokenizer.Piece(token));
  return EscapeForTerminal(bytes, LineBreaks::kKeep);
}

}  // namespace assay
