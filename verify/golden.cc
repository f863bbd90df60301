#include "verify/golden.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/read_file.h"
#include "base/status.h"
#include "gguf/read_options.h"

namespace assay {
namespace {

constexpr const char* kFormat = "assay-golden";
constexpr int kVersion = 1;

// Unlike Json, this finds keys without a scan.
using Parsed = nlohmann::json;

bool IsCount(const Parsed& value) {
  return value.is_number_unsigned() && value.get<uint64_t>() <= INT32_MAX;
}

// Takes members out of an object, so that those left over are unknown. The first fault goes to
// `status`, and faulty members read as empty.
class Members {
 public:
  Members(Parsed object, std::string owner, absl::Status& status)
      : object_(std::move(object)), owner_(std::move(owner)), status_(status) {}

  ~Members() {
    if (object_.is_object() && !object_.empty()) Fail(object_.begin().key(), "is not a known key");
  }

  void Fail(const std::string& key, absl::string_view complaint) {
    status_.Update(InvalidInput("\"%s\" in %s %s", key, owner_, complaint));
  }

  bool Has(const std::string& key) const { return object_.contains(key); }

  Parsed Take(const std::string& key, Parsed::value_t type, absl::string_view description) {
    if (!Has(key) || object_[key].type() != type) {
      Fail(key, Has(key) ? absl::StrCat("must be ", description) : "is missing");
      return type;
    }
    Parsed value = std::move(object_[key]);
    object_.erase(key);
    return value;
  }

  Members Object(const std::string& key) {
    return {Take(key, Parsed::value_t::object, "an object"), "\"" + key + "\"", status_};
  }

  Parsed List(const std::string& key) {
    Parsed list = Take(key, Parsed::value_t::array, "a list");
    if (list.empty()) Fail(key, "is empty");
    return list;
  }

  int Count(const std::string& key) {
    const Parsed value = Take(key, Parsed::value_t::number_unsigned, "a whole number");
    if (!IsCount(value)) Fail(key, "is too large");
    return value.get<int>();
  }

  std::string Text(const std::string& key) {
    return Take(key, Parsed::value_t::string, "a string").get<std::string>();
  }

  bool OptionalFlag(const std::string& key) {
    return Has(key) && Take(key, Parsed::value_t::boolean, "true or false").get<bool>();
  }

  std::optional<std::string> OptionalText(const std::string& key) {
    return Has(key) ? std::optional(Text(key)) : std::nullopt;
  }

  Tokens Ids(const std::string& key) {
    const Parsed list = List(key);
    if (std::all_of(list.begin(), list.end(), IsCount)) return list.get<Tokens>();
    Fail(key, "must hold token ids");
    return {};
  }

  std::map<std::string, std::string> Texts(const std::string& key) {
    Members inner = Object(key);
    std::map<std::string, std::string> texts;
    while (status_.ok() && !inner.object_.empty()) {
      const std::string name = inner.object_.begin().key();
      texts[name] = inner.Text(name);
    }
    return texts;
  }

 private:
  Parsed object_;
  std::string owner_;
  absl::Status& status_;
};

std::vector<LogitRange> ReadRanges(Members& members, int positions) {
  std::vector<LogitRange> ranges;
  for (const auto& [span, hash] : members.Texts("logits")) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(span, absl::MaxSplits('-', 1));
    LogitRange& range = ranges.emplace_back(LogitRange{.hash = absl::AsciiStrToLower(hash)});
    if (!absl::SimpleAtoi(ends.first, &range.first) ||
        !absl::SimpleAtoi(ends.second, &range.last) || range.last < range.first) {
      members.Fail("logits", absl::StrCat("has \"", span, "\", not a range such as \"0-31\""));
    }
  }
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const LogitRange& a, const LogitRange& b) { return a.first < b.first; });
  int64_t next = 0;
  bool joined = true;
  for (const LogitRange& range : ranges) {
    joined = joined && range.first == next;
    next = int64_t{range.last} + 1;
  }
  if (!joined || next != positions) {
    members.Fail("logits", absl::StrCat("must cover positions 0 to ", positions - 1, " once each"));
  }
  return ranges;
}

GoldenCase ReadCase(Members members) {
  GoldenCase read = {.name = members.Text("name"),
                     .prompt_text = members.OptionalText("prompt"),
                     .prompt = members.Ids("prompt_tokens"),
                     .reply_text = members.OptionalText("reply"),
                     .reply = members.Ids("reply_tokens"),
                     .response_hash = absl::AsciiStrToLower(members.Text("response_hash"))};
  read.logits = ReadRanges(members, read.positions());
  return read;
}

GoldenOptions ReadGoldenOptions(Members members) {
  GoldenOptions options = {members.OptionalFlag("simulate_fp8_fp4"),
                           members.OptionalText("type_107")};
  if (options.type_107 && !ParseReading(*options.type_107).ok()) {
    members.Fail("type_107", "must be signed, plain or affine");
  }
  return options;
}

Golden ReadDocument(Parsed document, absl::Status& status) {
  Members members(std::move(document), "the golden", status);
  if (members.Text("format") != kFormat) {
    status = InvalidInput(R"(not a golden: it lacks "format": "%s")", kFormat);
  }
  if (const int version = members.Count("version"); version != kVersion) {
    status.Update(InvalidInput("the golden's format is version %d, and this build reads %d",
                               version, kVersion));
  }
  Golden golden = {.arithmetic = members.Count("arithmetic")};
  if (members.Has("options")) golden.options = ReadGoldenOptions(members.Object("options"));
  Members model = members.Object("model");
  golden.model = {model.Texts("metadata"), model.Texts("tensors")};
  if (members.Has("tokenizer")) {
    Members sample = members.Object("tokenizer");
    golden.tokenizer = {sample.Text("text"), sample.Ids("tokens")};
  }
  for (Parsed& item : members.List("cases")) {
    if (!status.ok()) break;
    golden.cases.push_back(
        ReadCase({std::move(item), absl::StrCat("case ", golden.cases.size() + 1), status}));
  }
  return golden;
}

Json ToJson(const std::map<std::string, std::string>& texts) {
  Json object = Json::object();
  for (const auto& [name, text] : texts) AppendMember(object, name, text);
  return object;
}

Json ToJson(const GoldenCase& recorded) {
  Json json = {{"name", recorded.name}};
  if (recorded.prompt_text) json["prompt"] = *recorded.prompt_text;
  json["prompt_tokens"] = recorded.prompt;
  if (recorded.reply_text) json["reply"] = *recorded.reply_text;
  json["reply_tokens"] = recorded.reply;
  json["response_hash"] = recorded.response_hash;
  Json& logits = json["logits"] = Json::object();
  for (const LogitRange& range : recorded.logits) {
    AppendMember(logits, absl::StrCat(range.first, "-", range.last), range.hash);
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
  Json json = {{"format", kFormat}, {"version", kVersion}, {"arithmetic", golden.arithmetic}};
  if (golden.options.simulate_low_precision) json["options"]["simulate_fp8_fp4"] = true;
  if (golden.options.type_107) json["options"]["type_107"] = *golden.options.type_107;
  json["model"] = {{"metadata", ToJson(golden.model.metadata)},
                   {"tensors", ToJson(golden.model.tensors)}};
  if (golden.tokenizer) {
    json["tokenizer"] = {{"text", golden.tokenizer->text}, {"tokens", golden.tokenizer->tokens}};
  }
  for (const GoldenCase& recorded : golden.cases) json["cases"].push_back(ToJson(recorded));
  return FormatJson(json);
}

absl::StatusOr<Golden> ParseGolden(absl::string_view text) {
  absl::Status status;
  try {
    Golden golden = ReadDocument(Parsed::parse(text.begin(), text.end()), status);
    if (status.ok()) return golden;
  } catch (const Parsed::exception& error) {
    // The library's message starts with its own code in brackets.
    const absl::string_view message = error.what();
    status = InvalidInput("not a golden: %s", message.substr(message.find(' ') + 1, 200));
  }
  return status;
}

absl::StatusOr<Golden> ReadGolden(const std::string& path) {
  constexpr int64_t kMaxBytes = 64 << 20;
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxBytes));
  absl::StatusOr<Golden> golden = ParseGolden(text);
  ASSAY_RETURN_IF_ERROR(WithContext(golden.status(), path));
  return golden;
}

}  // namespace assay
