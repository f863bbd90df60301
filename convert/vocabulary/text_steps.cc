#include "convert/vocabulary/text_steps.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "runtime/tokenizer/keys.h"
#include "runtime/tokenizer/pre_tokenizers.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;
using Steps = std::vector<const JsonTree*>;

bool Is(const JsonTree& step, absl::string_view type) { return step["type"].text() == type; }

// NOLINTNEXTLINE(misc-no-recursion): JsonTree limits the depth.
Steps Flatten(const JsonTree& step, absl::string_view list) {
  if (step.is_null()) return {};
  if (!Is(step, "Sequence")) return {&step};
  Steps steps;
  for (const JsonTree& item : step[list].items()) {
    const Steps inner = Flatten(item, list);
    steps.insert(steps.end(), inner.begin(), inner.end());
  }
  return steps;
}

Steps Normalizers(const JsonTree& json) { return Flatten(json["normalizer"], "normalizers"); }
Steps Cutters(const JsonTree& json) { return Flatten(json["pre_tokenizer"], "pretokenizers"); }

absl::Status Unsupported(absl::string_view stage, const JsonTree& step) {
  return InvalidInput("its %s %s is not supported with these settings", stage,
                      step["type"].Describe());
}

// The pattern at whose matches a step cuts, or empty if it does something else.
std::string CuttingPattern(const JsonTree& step) {
  if (Is(step, "Digits")) {
    return step["individual_digits"].flag().value_or(false) ? R"(\p{N})" : R"(\p{N}+)";
  }
  if (!Is(step, "Split")) return "";
  const std::string pattern =
      absl::StrReplaceAll(step["pattern"]["Regex"].text(), {{"\r", "\\r"}, {"\n", "\\n"}});
  // Dropping what lies between matches changes nothing where the matches cover every text.
  const bool keeps_only_matches = step["invert"].flag().value_or(false) &&
                                  step["behavior"].text() == "Removed" &&
                                  pattern.ends_with(R"(|\s+(?!\S)|\s+)");
  return step["behavior"].text() == "Isolated" || keeps_only_matches ? pattern : "";
}

absl::StatusOr<std::vector<std::string>> ReadPatterns(const Steps& steps) {
  std::vector<std::string> patterns;
  for (const JsonTree* step : steps) {
    if (step != steps.back()) {
      patterns.push_back(CuttingPattern(*step));
      if (patterns.back().empty()) return Unsupported("pre-tokenizer", *step);
    } else if (!Is(*step, "ByteLevel")) {
      return InvalidInput("its pre-tokenizer has steps after ByteLevel, which is not supported");
    } else if ((*step)["add_prefix_space"].flag().value_or(true)) {
      return InvalidInput("its pre-tokenizer sets add_prefix_space, which GGUF cannot express");
    } else if ((*step)["use_regex"].flag().value_or(true)) {
      patterns.emplace_back(kGpt2Pattern);
    }
  }
  return patterns;
}

// Gemma's one step. It finds nothing to cut, since the normalizer has replaced every space.
bool CutsAtSpaces(const JsonTree& step) {
  return Is(step, "Split") && step["pattern"]["String"].text() == " " &&
         !step["invert"].flag().value_or(false);
}

absl::Status ReadMetaspace(const JsonTree& step, Metadata& metadata) {
  if (!Is(step, "Metaspace") || step["replacement"].text() != kSpaceMark ||
      step["split"].flag().value_or(true)) {
    return Unsupported("pre-tokenizer", step);
  }
  std::string scheme(step["prepend_scheme"].text());
  if (scheme.empty()) scheme = step["add_prefix_space"].flag().value_or(true) ? "always" : "never";
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    return Unsupported("pre-tokenizer", step);
  }
  metadata.Set(keys::kAddSpacePrefix, scheme != "never");
  metadata.Set(keys::kPrependScheme, scheme);
  return absl::OkStatus();
}

absl::Status ReadTemplate(const JsonTree& step, int64_t tokens, Metadata& metadata) {
  bool after_text = false;
  metadata.Set(keys::kAddBos, false);
  metadata.Set(keys::kAddEos, false);
  for (const JsonTree& part : step["single"].items()) {
    if (part.Has("Sequence")) {
      after_text = true;
      continue;
    }
    const auto ids = step["special_tokens"][part["SpecialToken"]["id"].text()]["ids"].items();
    const int64_t id = ids.size() == 1 ? ids[0].natural().value_or(tokens) : tokens;
    const char* key = after_text ? keys::kEos : keys::kBos;
    if (id >= tokens || metadata.Has(key)) {
      return InvalidInput("its post-processor may add one known token at each end, and no more");
    }
    metadata.Set(key, static_cast<uint32_t>(id));
    metadata.Set(after_text ? keys::kAddEos : keys::kAddBos, true);
  }
  return absl::OkStatus();
}

}  // namespace

const char* IdentifyModel(const JsonTree& json) {
  const Steps cutters = Cutters(json);
  if (std::ranges::any_of(cutters, [](const JsonTree* step) { return Is(*step, "ByteLevel"); })) {
    return kByteBpeModel;
  }
  return cutters.size() == 1 && CutsAtSpaces(*cutters[0]) ? kGemma4Model : kSentencePieceModel;
}

absl::Status ReadByteLevelSteps(const JsonTree& json, Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<std::string> patterns, ReadPatterns(Cutters(json)));
  const bool ignore_merges = json["model"]["ignore_merges"].flag().value_or(false);
  const PreTokenizer* pre_tokenizer = IdentifyPreTokenizer(patterns, ignore_merges);
  if (pre_tokenizer == nullptr) {
    return InvalidInput("GGUF has no name for its pre-tokenizer: %s, with ignore_merges %s",
                        patterns.empty() ? "no pattern" : absl::StrJoin(patterns, " and then "),
                        ignore_merges ? "on" : "off");
  }
  metadata.Set(keys::kPreTokenizer, pre_tokenizer->names[0]);
  for (const JsonTree* step : Normalizers(json)) {
    if (!Is(*step, "NFC")) return Unsupported("normalizer", *step);
    metadata.Set(keys::kNfc, true);
  }
  return absl::OkStatus();
}

absl::Status ReadSentencePieceSteps(const JsonTree& json, Metadata& metadata) {
  // Older files mark spaces in the normalizer, and newer ones in the pre-tokenizer.
  Steps cutters = Cutters(json);
  const bool gemma = IdentifyModel(json) == absl::string_view(kGemma4Model);
  if (gemma) cutters.clear();
  bool marks_spaces = !cutters.empty();
  if (!gemma) metadata.Set(keys::kPreTokenizer, "default");
  metadata.Set(keys::kAddSpacePrefix, false);
  for (const JsonTree* step : Normalizers(json)) {
    if (Is(*step, "Prepend") && (*step)["prepend"].text() == kSpaceMark && cutters.empty() &&
        !gemma) {
      metadata.Set(keys::kAddSpacePrefix, true);
    } else if (Is(*step, "Replace") && (*step)["pattern"]["String"].text() == " " &&
               (*step)["content"].text() == kSpaceMark) {
      marks_spaces = true;
    } else {
      return Unsupported("normalizer", *step);
    }
  }
  if (!marks_spaces) return InvalidInput("it is neither byte-level BPE nor SentencePiece");
  if (cutters.size() > 1) return Unsupported("pre-tokenizer", json["pre_tokenizer"]);
  return cutters.empty() ? absl::OkStatus() : ReadMetaspace(*cutters[0], metadata);
}

absl::Status ReadPostProcessor(const JsonTree& json, int64_t tokens, Metadata& metadata) {
  for (const JsonTree* step : Flatten(json["post_processor"], "processors")) {
    if (Is(*step, "ByteLevel")) continue;  // It adjusts only offsets.
    if (!Is(*step, "TemplateProcessing")) return Unsupported("post-processor", *step);
    ASSAY_RETURN_IF_ERROR(ReadTemplate(*step, tokens, metadata));
  }
  return absl::OkStatus();
}

}  // namespace assay
