#include "verify/record.h"

#include <algorithm>

#include "base/progress.h"
#include "base/status.h"
#include "kernels/arithmetic/version.h"
#include "verify/built_in_suite.h"
#include "verify/trace.h"

namespace assay {
namespace {

// A case with its prompt, and room for its reply.
absl::StatusOr<GoldenCase> PlanCase(Session& session, const Model& model, const SuiteCase& wanted) {
  GoldenCase planned = {wanted.name, wanted.prompt_text, wanted.prompt};
  if (wanted.prompt_text) {
    ASSAY_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, session.tokenizer());
    ASSAY_ASSIGN_OR_RETURN(planned.prompt, tokenizer->Encode(*wanted.prompt_text));
  }
  if (planned.prompt.empty()) return InvalidInput("the prompt has no tokens");
  const int64_t room = int64_t{model.context_length()} + 1 - std::ssize(planned.prompt);
  const int64_t length =
      wanted.reply_length.value_or(std::clamp<int64_t>(room, 1, SuiteCase::kDefaultReplyLength));
  if (length > room) {
    return InvalidInput("a prompt of %d tokens and a reply of %d do not fit the context of %d",
                        planned.prompt.size(), length, model.context_length());
  }
  planned.reply.resize(length);
  return planned;
}

// Ranges end at multiples of 32, where kernels change tiles, and at the end of the prompt.
std::vector<LogitRange> FoldIntoRanges(const Trace& trace, int prompt_length) {
  constexpr int kRangeLength = 32;
  std::vector<LogitRange> ranges;
  int first = 0;
  for (int end = 1; end <= std::ssize(trace.hashes); ++end) {
    if (end % kRangeLength == 0 || end == prompt_length || end == std::ssize(trace.hashes)) {
      ranges.push_back({first, end - 1, trace.RangeHash(first, end - 1)});
      first = end;
    }
  }
  return ranges;
}

absl::Status RecordCase(Context& context, ThreadPool& pool, GoldenCase& recorded) {
  context.Rewind(0);
  Trace trace;
  std::span<const int32_t> input = recorded.prompt;
  for (int32_t& token : recorded.reply) {
    ASSAY_RETURN_IF_ERROR(trace.Extend(context, input, pool));
    token = trace.likeliest.back();
    input = {&token, 1};
  }
  recorded.response_hash = ResponseHash(recorded.reply);
  recorded.logits = FoldIntoRanges(trace, static_cast<int>(recorded.prompt.size()));
  return absl::OkStatus();
}

GoldenOptions OptionsOf(const Session& session) {
  GoldenOptions options = {session.options().simulate_low_precision};
  const auto is_107 = [](const TensorInfo& tensor) {
    return StoredType(tensor.type) == TensorType::kQ2_0_ROCM;
  };
  if (std::ranges::any_of(session.file().tensors(), is_107)) {
    options.type_107 = session.options().read.reading;
  }
  return options;
}

}  // namespace

absl::StatusOr<Golden> RecordGolden(Session& session, const Suite& suite) {
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  Golden golden = {.arithmetic = kArithmeticVersion, .options = OptionsOf(session)};
  for (const SuiteCase& wanted : suite.cases) {
    absl::StatusOr<GoldenCase> planned = PlanCase(session, *model, wanted);
    ASSAY_RETURN_IF_ERROR(WithContext(planned.status(), wanted.name));
    golden.cases.push_back(*std::move(planned));
  }
  const Tokenizer* tokenizer = session.tokenizer().value_or(nullptr);
  if (tokenizer != nullptr) {
    ASSAY_ASSIGN_OR_RETURN(Tokens tokens, tokenizer->Encode(BuiltInText()));
    golden.tokenizer = {std::string(BuiltInText()), std::move(tokens)};
  }

  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(golden.longest_case()));
  ProgressBar progress("recording", golden.total_positions());
  for (GoldenCase& recorded : golden.cases) {
    ASSAY_RETURN_IF_ERROR(
        WithContext(RecordCase(*context, session.pool(), recorded), recorded.name));
    if (tokenizer != nullptr) recorded.reply_text = ReplyText(*tokenizer, recorded.reply);
    progress.Advance(recorded.positions());
  }
  ASSAY_ASSIGN_OR_RETURN(golden.model, session.identity());
  return golden;
}

}  // namespace assay
