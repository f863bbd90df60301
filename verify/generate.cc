#include "verify/generate.h"

#include <algorithm>
#include <bit>

#include "base/status.h"
#include "base/text.h"

namespace assay {
namespace {

// The length of `bytes` without a last UTF-8 character that the next token may complete.
size_t WholeCharacters(absl::string_view bytes) {
  for (size_t tail = 1; tail <= std::min<size_t>(bytes.size(), 3); ++tail) {
    const size_t length = std::countl_one(static_cast<uint8_t>(bytes[bytes.size() - tail]));
    if (length != 1) return length > tail ? bytes.size() - tail : bytes.size();
  }
  return bytes.size();
}

}  // namespace

absl::StatusOr<Reply> Generate(Session& session, const Tokens& prompt, int max_tokens,
                               absl::FunctionRef<void(absl::string_view)> show) {
  if (prompt.empty()) return InvalidInput("the prompt has no tokens");
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  const Tokenizer* tokenizer = session.tokenizer().value_or(nullptr);
  // The reply's last token needs no place in the context.
  const int64_t length =
      std::clamp<int64_t>(model->context_length() - std::ssize(prompt) + 1, 1, max_tokens);
  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(std::ssize(prompt) + length - 1));

  Reply reply = {.end = length < max_tokens ? Reply::End::kContext : Reply::End::kLength};
  std::string pending;
  const auto show_pending = [&](size_t count) {
    show(EscapeForTerminal(pending.substr(0, count), LineBreaks::kKeep));
    pending.erase(0, count);
  };
  std::span<const int32_t> input = prompt;
  while (std::ssize(reply.tokens) < length) {
    ASSAY_ASSIGN_OR_RETURN(const int32_t token, context->Predict(input));
    if (tokenizer == nullptr) {
      absl::StrAppend(&pending, reply.tokens.empty() ? "" : " ", token);
    } else if (tokenizer->EndsGeneration(token)) {
      reply.end = Reply::End::kEndOfText;
      break;
    } else {
      absl::StrAppend(&pending, tokenizer->Piece(token));
    }
    show_pending(WholeCharacters(pending));
    input = {&reply.tokens.emplace_back(token), 1};
  }
  show_pending(pending.size());
  return reply;
}

}  // namespace assay
