#include "verify/audit/recording.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "base/json.h"
#include "base/read_file.h"
#include "base/status.h"
#include "convert/json_tree.h"

namespace assay::audit {
namespace {

constexpr const char* kFormat = "assay-responses";
constexpr int kVersion = 1;

}  // namespace

std::string Recording::Format(const Outcome& outcome) {
  Json cases = Json::array();
  for (const CaseOutcome& one : outcome.cases) {
    cases.push_back(
        {{"name", one.name},
         {"request_hash", one.request_hash},
         {"response_hash", ResponseHash(one.replies)},
         {"replies", one.replies},
         {"tokens_per_second", std::round(one.speed.tokens_per_second().value_or(0) * 10) / 10}});
  }
  return FormatJson({{"format", kFormat},
                     {"version", kVersion},
                     {"served_model", outcome.served_model},
                     {"cases", std::move(cases)}});
}

absl::StatusOr<Recording> Recording::Parse(absl::string_view text) {
  ASSAY_ASSIGN_OR_RETURN(const JsonTree root, JsonTree::Parse(text));
  if (root["format"].text() != kFormat) {
    return InvalidInput("its \"format\" is %s, but `audit --record` writes \"%s\"",
                        root["format"].Describe(), kFormat);
  }
  if (root["version"].natural() != kVersion) {
    return InvalidInput("its \"version\" is %s, and this Assay reads %d",
                        root["version"].Describe(), kVersion);
  }
  Recording recording;
  for (const JsonTree& item : root["cases"].items()) {
    const auto hash = [&](const char* key) { return absl::AsciiStrToLower(item[key].text()); };
    Entry entry = {hash("request_hash"), {}, item["tokens_per_second"].number()};
    for (const JsonTree& reply : item["replies"].items()) entry.replies.emplace_back(reply.text());
    if (entry.replies.empty() || ResponseHash(entry.replies) != hash("response_hash")) {
      return InvalidInput("the replies of case %s do not have its response_hash",
                          item["name"].Describe());
    }
    if (!recording.entries_.emplace(item["name"].text(), std::move(entry)).second) {
      return InvalidInput("it has two cases named %s", item["name"].Describe());
    }
  }
  return recording;
}

absl::StatusOr<Recording> Recording::Read(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxBytes));
  absl::StatusOr<Recording> recording = Parse(text);
  ASSAY_RETURN_IF_ERROR(WithContext(recording.status(), path));
  return recording;
}

absl::Status Recording::CheckCovers(std::span<const Case> cases) const {
  constexpr const char* kAdvice =
      "use the suite, the options and the context that it was recorded with";
  for (const Case& one : cases) {
    const auto found = entries_.find(one.name);
    if (found == entries_.end()) {
      return InvalidInput("the recording has no case \"%s\"; %s", one.name, kAdvice);
    }
    if (found->second.request_hash != one.Hash()) {
      return InvalidInput("case \"%s\" was recorded from another request; %s", one.name, kAdvice);
    }
  }
  if (entries_.size() == cases.size()) return absl::OkStatus();
  return InvalidInput("the recording has %d cases and the suite %d; %s", entries_.size(),
                      cases.size(), kAdvice);
}

void Recording::Compare(CaseOutcome& outcome) const {
  const Entry& entry = entries_.at(outcome.name);
  outcome.recorded_tokens_per_second = entry.tokens_per_second;
  if (entry.replies == outcome.replies) return;
  outcome.problems.push_back(
      {Problem::Kind::kChanged, absl::StrFormat("the recorded reply (%s) and this one differ %s",
                                                ResponseHash(entry.replies),
                                                FirstDifference(entry.replies, outcome.replies))});
}

}  // namespace assay::audit
