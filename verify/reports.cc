#include "verify/reports.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/text.h"
#include "verify/trace.h"

namespace assay {
namespace {

using Subject = CheckResult::Subject;

int64_t Failures(std::span<const CheckResult> results, Subject subject) {
  return std::count_if(results.begin(), results.end(), [&](const CheckResult& result) {
    return result.subject == subject && !result.problems.empty();
  });
}

// Adds where the work was done.
std::string WithDevices(Json report, const Session& session) {
  report["device"] = session.device().name;
  for (const OwnerReport& owner : session.owners()) {
    const Json rates =
        owner.rates ? Json{{"decode", owner.rates->decode}, {"prefill", owner.rates->prefill}}
                    : Json();
    report["expert_owners"].push_back({{"device", owner.device},
                                       {"first", owner.range.first},
                                       {"last", owner.range.end() - 1},
                                       {"bytes", owner.bytes},
                                       {"rates", rates},
                                       {"route_share", owner.share},
                                       {"routes_per_token", owner.slots}});
  }
  return FormatJson(report);
}

}  // namespace

std::string RecordingText(const Golden& golden) {
  std::vector<std::vector<std::string>> rows = {{"Case", "Prompt", "Response hash", "Reply"}};
  for (const GoldenCase& recorded : golden.cases) {
    rows.push_back({recorded.name, absl::StrCat(recorded.prompt.size()), recorded.response_hash,
                    recorded.reply_text.value_or(absl::StrCat(recorded.reply.size(), " tokens"))});
  }
  return FormatTable(rows, "lrll");
}

std::string RecordingJson(const Golden& golden, const Session& session) {
  Json report = {{"arithmetic", golden.arithmetic}};
  for (const GoldenCase& recorded : golden.cases) {
    report["cases"].push_back({{"name", recorded.name},
                               {"prompt_length", recorded.prompt.size()},
                               {"reply_length", recorded.reply.size()},
                               {"response_hash", recorded.response_hash}});
  }
  return WithDevices(std::move(report), session);
}

std::string FailureVerdict(std::span<const CheckResult> results) {
  if (Failures(results, Subject::kModel) != 0) {
    return "this is not the model that the golden was recorded from";
  }
  const int64_t cases = Failures(results, Subject::kCase);
  const bool tokenizer = Failures(results, Subject::kTokenizer) != 0;
  if (cases == 0) return tokenizer ? "the logits match, but the tokenizer differs" : "";
  return absl::StrFormat(
      "%d %s on the recorded model, so this build or device is faulty, or the golden was altered",
      cases, cases == 1 ? "case differs" : "cases differ");
}

std::string ChecksText(std::span<const CheckResult> results) {
  constexpr size_t kMaxProblems = 10;
  std::vector<std::vector<std::string>> rows;
  for (const CheckResult& result : results) {
    const std::vector<std::string>& problems = result.problems;
    rows.push_back({problems.empty() ? "ok" : "FAIL", result.name,
                    problems.empty() ? result.scope : problems.front()});
    for (size_t i = 1; i < std::min(problems.size(), kMaxProblems); ++i) {
      rows.push_back({"", "", problems[i]});
    }
    if (problems.size() > kMaxProblems) {
      rows.push_back(
          {"", "", absl::StrCat("and ", problems.size() - kMaxProblems, " more; --json has all")});
    }
  }
  return FormatTable(rows, "lll") +
         (FailureVerdict(results).empty() ? "PASS: every hash matches\n" : "");
}

std::string ChecksJson(std::span<const CheckResult> results, const Session& session) {
  constexpr const char* kSubjects[] = {"model", "tokenizer", "case"};
  Json report = {{"passed", FailureVerdict(results).empty()}};
  for (const CheckResult& result : results) {
    report["checks"].push_back({{"subject", kSubjects[static_cast<int>(result.subject)]},
                                {"name", result.name},
                                {"passed", result.problems.empty()},
                                {"problems", result.problems}});
  }
  return WithDevices(std::move(report), session);
}

std::string BenchCsvLine(const BenchRow& row) {
  return absl::StrFormat("%d,%d,%.2f,%d,%.2f,%.2f,%.6f,%d,%.4f\n", row.ctx_tokens,
                         row.prefill_tokens, row.prefill_tps, row.gen_tokens, row.gen_tps,
                         row.gen_tps_ss, row.first_token_sec, row.kvcache_bytes,
                         row.bandwidth_share);
}

std::string BenchJson(std::span<const BenchRow> rows, double bandwidth, const Session& session) {
  Json report = {{"bandwidth", std::llround(bandwidth)}};
  for (const BenchRow& row : rows) {
    report["rows"].push_back({{"ctx_tokens", row.ctx_tokens},
                              {"prefill_tokens", row.prefill_tokens},
                              {"prefill_tps", row.prefill_tps},
                              {"gen_tokens", row.gen_tokens},
                              {"gen_tps", row.gen_tps},
                              {"gen_tps_ss", row.gen_tps_ss},
                              {"first_token_sec", row.first_token_sec},
                              {"kvcache_bytes", row.kvcache_bytes},
                              {"bandwidth_share", row.bandwidth_share},
                              {"gen_read_bytes_per_token", row.gen_read_bytes},
                              {"prefill_bus_bytes_per_token", row.prefill_bus_bytes},
                              {"gen_bus_bytes_per_token", row.gen_bus_bytes}});
  }
  return WithDevices(std::move(report), session);
}

std::string TokensJson(const Tokens& tokens) { return FormatJson({{"tokens", tokens}}); }

std::string ReplyJson(const Tokens& prompt, const Reply& reply, const Tokenizer* tokenizer,
                      const Session& session) {
  constexpr const char* kEnds[] = {"end_of_text", "length", "context"};
  return WithDevices(
      {{"prompt_tokens", prompt},
       {"reply", tokenizer == nullptr ? Json() : Json(ReplyText(*tokenizer, reply.tokens))},
       {"reply_tokens", reply.tokens},
       {"response_hash", ResponseHash(reply.tokens)},
       {"end", kEnds[static_cast<int>(reply.end)]}},
      session);
}

}  // namespace assay
