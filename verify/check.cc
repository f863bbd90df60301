#include "verify/check.h"

#include <algorithm>

#include "base/progress.h"
#include "base/status.h"
#include "kernels/arithmetic/version.h"
#include "verify/trace.h"

namespace assay {
namespace {

using Problems = std::vector<std::string>;
using enum CheckResult::Subject;

void CompareEncoding(const Tokenizer& tokenizer, absl::string_view what, const std::string& text,
                     const Tokens& recorded, Problems& problems) {
  const Tokens found = tokenizer.Encode(text).value_or(Tokens());
  if (found == recorded) return;
  const auto [ours, theirs] =
      std::mismatch(found.begin(), found.end(), recorded.begin(), recorded.end());
  problems.push_back(absl::StrFormat(
      "%s is tokenized differently at token %d: recorded %s, found %s", what, ours - found.begin(),
      theirs == recorded.end() ? "the end" : absl::StrCat(*theirs),
      ours == found.end() ? "the end" : absl::StrCat(*ours)));
}

bool HoldsText(const Golden& golden) {
  return golden.tokenizer ||
         std::any_of(golden.cases.begin(), golden.cases.end(), [](const GoldenCase& recorded) {
           return recorded.prompt_text || recorded.reply_text;
         });
}

Problems CheckTokenizer(Session& session, const Golden& golden) {
  const absl::StatusOr<const Tokenizer*> loaded = session.tokenizer();
  if (!loaded.ok()) return {std::string(loaded.status().message())};
  const Tokenizer& tokenizer = **loaded;
  Problems problems;
  if (golden.tokenizer) {
    CompareEncoding(tokenizer, "the sample text", golden.tokenizer->text, golden.tokenizer->tokens,
                    problems);
  }
  for (const GoldenCase& recorded : golden.cases) {
    if (recorded.prompt_text) {
      CompareEncoding(tokenizer, "the prompt of " + recorded.name, *recorded.prompt_text,
                      recorded.prompt, problems);
    }
    const std::string reply = ReplyText(tokenizer, recorded.reply);
    if (recorded.reply_text && *recorded.reply_text != reply) {
      problems.push_back(absl::StrFormat(R"(the reply of %s reads "%s", but was recorded as "%s")",
                                         recorded.name, reply, *recorded.reply_text));
    }
  }
  return problems;
}

void CompareTrace(const Trace& trace, const GoldenCase& recorded, Problems& problems) {
  const auto differs = [&](const LogitRange& range) {
    return trace.RangeHash(range.first, range.last) != range.hash;
  };
  const std::vector<LogitRange>& ranges = recorded.logits;
  if (const auto bad = std::find_if(ranges.begin(), ranges.end(), differs); bad != ranges.end()) {
    problems.push_back(absl::StrFormat(
        "logits differ in %d of %d ranges, first at positions %d-%d: recorded %s, found %s",
        std::count_if(bad, ranges.end(), differs), ranges.size(), bad->first, bad->last, bad->hash,
        trace.RangeHash(bad->first, bad->last)));
  }
  const Tokens& reply = recorded.reply;
  const auto [expected, chosen] =
      std::mismatch(reply.begin(), reply.end(), trace.likeliest.end() - std::ssize(reply));
  if (expected != reply.end()) {
    problems.push_back(absl::StrFormat("the reply differs at its token %d: recorded %d, found %d",
                                       expected - reply.begin(), *expected, *chosen));
  }
}

absl::Status ReplayCase(Context& context, ThreadPool& pool, const GoldenCase& recorded,
                        Problems& problems) {
  const std::span<const int32_t> fed(recorded.reply.data(), recorded.reply.size() - 1);
  context.Rewind(0);
  // Decoding goes first: after the batched pass it would find its work already in the cache.
  Trace decoded;
  ASSAY_RETURN_IF_ERROR(decoded.Extend(context, recorded.prompt, pool));
  for (const int32_t& token : fed) {
    ASSAY_RETURN_IF_ERROR(decoded.Extend(context, {&token, 1}, pool));
  }
  CompareTrace(decoded, recorded, problems);
  if (fed.empty()) return absl::OkStatus();

  Trace batched = decoded;
  context.Rewind(static_cast<int>(recorded.prompt.size()));
  ASSAY_RETURN_IF_ERROR(batched.Extend(context, fed, pool));
  for (size_t position = recorded.prompt.size(); position < decoded.hashes.size(); ++position) {
    if (batched.hashes[position] != decoded.hashes[position] ||
        batched.likeliest[position] != decoded.likeliest[position]) {
      problems.push_back(absl::StrFormat(
          "a batched pass and single-token decoding disagree at position %d", position));
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<CheckResult> CheckCase(Context& context, ThreadPool& pool,
                                      const GoldenCase& recorded) {
  CheckResult result = {
      kCase, recorded.name,
      absl::StrFormat("%d + %d tokens", recorded.prompt.size(), recorded.reply.size())};
  if (const std::string hash = ResponseHash(recorded.reply); hash != recorded.response_hash) {
    result.problems.push_back(absl::StrFormat(
        "the golden was altered: its response hash is %s, but its reply tokens hash to %s",
        recorded.response_hash, hash));
  }
  // The case once ran on this very model, so a refusal to run it now is a difference too.
  const absl::Status replayed = ReplayCase(context, pool, recorded, result.problems);
  if (absl::IsInvalidArgument(replayed)) {
    result.problems.emplace_back(replayed.message());
  } else if (!replayed.ok()) {
    return WithContext(replayed, recorded.name);
  }
  return result;
}

}  // namespace

SessionOptions AsRecorded(SessionOptions options, const Golden& golden) {
  options.simulate_low_precision = golden.options.simulate_low_precision;
  options.read.reading = golden.options.type_107.value_or(ReadOptions().reading);
  return options;
}

absl::StatusOr<std::vector<CheckResult>> CheckGolden(Session& session, const Golden& golden) {
  if (golden.arithmetic != kArithmeticVersion) {
    return InvalidInput("the golden was recorded with arithmetic %d, and this build runs only %d",
                        golden.arithmetic, kArithmeticVersion);
  }
  // The weights load while the tensors are hashed. If they fail, another model is the first
  // suspect.
  const auto context = session.NewContext(golden.longest_case());
  ASSAY_ASSIGN_OR_RETURN(const ModelIdentity found, session.identity());
  std::vector<CheckResult> results = {
      {kModel, "model",
       absl::StrFormat("%d tensors, %d keys", found.tensors.size(), found.metadata.size()),
       DescribeDifferences(golden.model, found)}};
  if (!results.front().problems.empty()) return results;

  if (HoldsText(golden)) {
    results.push_back({kTokenizer, "tokenizer", "", CheckTokenizer(session, golden)});
  }
  ASSAY_RETURN_IF_ERROR(context.status());
  ProgressBar progress("checking", golden.total_positions());
  for (const GoldenCase& recorded : golden.cases) {
    ASSAY_ASSIGN_OR_RETURN(results.emplace_back(), CheckCase(**context, session.pool(), recorded));
    progress.Advance(recorded.positions());
  }
  return results;
}

}  // namespace assay
