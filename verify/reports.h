// What gguf-verify prints. Text is safe for a terminal.
#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "verify/bench/bench.h"
#include "verify/check.h"
#include "verify/generate.h"
#include "verify/golden.h"

namespace assay {

std::string RecordingText(const Golden& golden);
std::string RecordingJson(const Golden& golden, const Session& session);

// Empty if all passed; otherwise a sentence that says where to look.
std::string FailureVerdict(std::span<const CheckResult> results);
std::string ChecksText(std::span<const CheckResult> results);
std::string ChecksJson(std::span<const CheckResult> results, const Session& session);

inline constexpr absl::string_view kBenchCsvHeader =
    "ctx_tokens,prefill_tokens,prefill_tps,gen_tokens,gen_tps,gen_tps_ss,first_token_sec,"
    "kvcache_bytes,bandwidth_share\n";
std::string BenchCsvLine(const BenchRow& row);
std::string BenchJson(std::span<const BenchRow> rows, double bandwidth, const Session& session);

std::string TokensJson(const Tokens& tokens);
std::string ReplyJson(const Tokens& prompt, const Reply& reply, const Tokenizer* tokenizer,
                      const Session& session);

}  // namespace assay
