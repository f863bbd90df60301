#include "verify/golden.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "verify/repeats.h"

namespace assay {
namespace {

Json ToJson(const Tokens& tokens) {
  const std::vector<Stretch> stretches = SplitIntoStretches(tokens);
  if (stretches.size() == 1 && stretches.front().count == 1) return tokens;
  Json list = Json::array();
  for (const Stretch& stretch : stretches) {
    const std::span unit = std::span(tokens).subspan(stretch.begin, stretch.length);
    list.push_back({{"repeat", stretch.count}, {"tokens", Tokens(unit.begin(), unit.end())}});
  }
  return list;
}

Json ToJson(const std::string& text) {
  const std::vector<Stretch> stretches = SplitIntoStretches(text);
  if (stretches.size() == 1 && stretches.front().count == 1) return text;
  Json parts = Json::array();
  for (const Stretch& stretch : stretches) {
    const std::string unit = text.substr(stretch.begin, stretch.length);
    parts.push_back(stretch.count > 1 ? Json{{"repeat", stretch.count}, {"text", unit}}
                                      : Json(unit));
  }
  return parts;
}

Json ToJson(const Settings& texts) {
  Json object = Json::object();
  for (const auto& [name, text] : texts) AppendMember(object, name, text);
  return object;
}

Json ToJson(const GoldenCase& recorded) {
  Json json = {{"name", recorded.name}};
  if (recorded.chat_format) json["chat_format"] = *recorded.chat_format;
  if (recorded.prompt_text) json["prompt"] = ToJson(*recorded.prompt_text);
  json["prompt_tokens"] = ToJson(recorded.prompt);
  if (const Sampling& sampling = recorded.sampling; !sampling.is_greedy()) {
    json["sampling"] = {{"temperature", sampling.temperature},
                        {"top_k", sampling.top_k},
                        {"top_p", sampling.top_p},
                        {"min_p", sampling.min_p},
                        {"seed", sampling.seed}};
  }
  if (!recorded.expect.answers.empty()) {
    json["expect"] = recorded.expect.answers;
    json["match"] = std::string(MatchName(recorded.expect.match));
  }
  if (recorded.reply_text) json["reply"] = *recorded.reply_text;
  json["reply_tokens"] = recorded.reply;
  json["response_hash"] = recorded.response_hash;
  Json& logits = json["logits"] = Json::object();
  for (const LogitRange& range : recorded.logits) {
    AppendMember(logits, absl::StrCat(range.first, "-", range.last),
                 absl::StrCat(range.hash, range.marks.empty() ? "" : " ", range.marks));
  }
  return json;
}

}  // namespace

int Golden::longest_case() const {
  int longest = 0;
  for (const GoldenCase& recorded : cases) longest = std::max(longest, recorded.positions());
  return longest;
}

int64_t Golden::total_positions() const {
  int64_t total = 0;
  for (const GoldenCase& recorded : cases) total += recorded.positions();
  return total;
}

std::string FormatGolden(const Golden& golden) {
  Json json = {{"format", Golden::kFormat},
               {"version", Golden::kVersion},
               {"arithmetic", golden.arithmetic}};
  if (golden.options.simulate_low_precision) json["options"]["simulate_fp8_fp4"] = true;
  if (golden.options.type_107) json["options"]["type_107"] = *golden.options.type_107;
  if (golden.min_score != 1) json["min_score"] = golden.min_score;
  json["model"] = {{"metadata", ToJson(golden.model.metadata)},
                   {"tensors", ToJson(golden.model.tensors)}};
  if (golden.tokenizer) {
    json["tokenizer"] = {{"text", golden.tokenizer->text},
                         {"tokens", golden.tokenizer->tokens},
                         {"settings", ToJson(golden.tokenizer->settings)}};
  }
  for (const GoldenCase& recorded : golden.cases) json["cases"].push_back(ToJson(recorded));
  return FormatJson(json);
}

}  // namespace assay
