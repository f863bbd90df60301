#include "verify/generate.h"

#include <algorithm>
#include <bit>
#include <utility>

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

absl::StatusOr<Reply> Generate(Session& session, const Tokens& prompt,
                               const GenerateOptions& options,
                               absl::FunctionRef<void(absl::string_view)> show) {
  if (prompt.empty()) return InvalidInput("the prompt has no tokens");
  ASSAY_RETURN_IF_ERROR(options.sampling.Check());
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  const Tokenizer* tokenizer = session.tokenizer().value_or(nullptr);
  // The reply's last token needs no place in the context.
  const auto length = static_cast<int>(
      std::clamp<int64_t>(model->context_length() - std::ssize(prompt) + 1, 1, options.max_tokens));
  const int64_t capacity = std::ssize(prompt) + length - 1;
  // First, so that the experts leave room for it.
  ASSAY_ASSIGN_OR_RETURN(const std::unique_ptr<Drafter> drafter,
                         NewDrafter(session, options.draft, options.sampling, capacity));
  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(capacity));

  std::string pending;
  const auto show_pending = [&](size_t count) {
    show(EscapeForTerminal(pending.substr(0, count), LineBreaks::kKeep));
    pending.erase(0, count);
  };
  const char* separator = "";
  bool ended = false;
  const auto show_token = [&](int32_t token) {
    ended = tokenizer != nullptr && tokenizer->EndsGeneration(token);
    if (tokenizer == nullptr) {
      absl::StrAppend(&pending, std::exchange(separator, " "), token);
    } else if (!ended) {
      absl::StrAppend(&pending, tokenizer->Piece(token));
    }
    show_pending(WholeCharacters(pending));
  };
  ASSAY_ASSIGN_OR_RETURN(Reply reply, DecodeReply(*context, prompt, {length, tokenizer},
                                                  options.sampling, drafter.get(), show_token));
  show_pending(pending.size());
  if (ended) {
    reply.end = Reply::End::kEndOfText;
  } else if (length < options.max_tokens) {
    reply.end = Reply::End::kContext;
  }
  return reply;
}

}  // namespace assay
