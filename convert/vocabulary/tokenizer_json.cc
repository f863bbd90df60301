#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "convert/vocabulary/readers.h"
#include "convert/vocabulary/text_steps.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;
using Pair = std::pair<absl::string_view, absl::string_view>;

// Older files spell a merge "a b", and newer ones ["a", "b"].
absl::StatusOr<std::vector<Pair>> ReadMerges(const JsonTree& model) {
  std::vector<Pair> merges;
  merges.reserve(model["merges"].items().size());
  for (const JsonTree& merge : model["merges"].items()) {
    const std::span<const JsonTree> halves = merge.items();
    const Pair pair = halves.size() == 2
                          ? Pair(halves[0].text(), halves[1].text())
                          : Pair(absl::StrSplit(merge.text(), absl::MaxSplits(' ', 1)));
    if (pair.first.empty() || pair.second.empty() || absl::StrContains(pair.first, ' ') ||
        absl::StrContains(pair.second, ' ')) {
      return InvalidInput("merge %d is not a pair of tokens without spaces", merges.size());
    }
    merges.push_back(pair);
  }
  return merges;
}

absl::Status CheckModel(const JsonTree& model) {
  // The oldest files do not name their type.
  if (model["type"].is_null() ? !model.Has("merges") : model["type"].text() != "BPE") {
    return InvalidInput("its model is %s, but only BPE is supported", model["type"].Describe());
  }
  if (!model["vocab"].is_object()) return InvalidInput("its model has no vocab");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix", "dropout"}) {
    if (!model[key].text().empty() || model[key].number().value_or(0) != 0) {
      return InvalidInput("its model sets %s, which GGUF cannot express", key);
    }
  }
  return absl::OkStatus();
}

TokenType SentencePieceType(absl::string_view text, const JsonTree& model) {
  if (text == model["unk_token"].text()) return TokenType::kUnknown;
  const bool is_byte = text.size() == 6 && absl::StartsWith(text, "<0x") && text[5] == '>';
  return is_byte ? TokenType::kByte : TokenType::kNormal;
}

// GGUF gives SentencePiece scores in place of merges. A token's first merge is its score, and any
// two tokens that spell it are then joined: the merges must say the same.
absl::Status SetScores(const JsonTree& model, const std::vector<Pair>& merges, TokenTable& table) {
  absl::flat_hash_map<absl::string_view, int64_t> ids;
  for (const JsonTree& token : model["vocab"].items())
    ids[token.key()] = token.natural().value_or(0);
  for (int64_t rank = std::ssize(merges) - 1; rank >= 0; --rank) {
    const auto token = ids.find(absl::StrCat(merges[rank].first, merges[rank].second));
    if (token == ids.end()) return InvalidInput("merge %d makes no token", rank);
    table.SetScore(token->second, static_cast<float>(-rank));
  }
  const absl::flat_hash_set<Pair> listed(merges.begin(), merges.end());
  for (const JsonTree& token : model["vocab"].items()) {
    const absl::string_view text = token.key();
    if (!table.IsNormal(ids[text])) continue;
    for (size_t cut = 1; cut < std::min<size_t>(text.size(), 256); ++cut) {
      const Pair pair(text.substr(0, cut), text.substr(cut));
      if (!ids.contains(pair.first) || !ids.contains(pair.second) || listed.contains(pair))
        continue;
      return InvalidInput("its merges are not SentencePiece's: none joins \"%s\" and \"%s\"",
                          pair.first, pair.second);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadTokenizerJson(const JsonTree& json, TokenTable& table, Metadata& metadata) {
  const JsonTree& model = json["model"];
  ASSAY_RETURN_IF_ERROR(CheckModel(model));
  const std::string kind = IdentifyModel(json);
  const bool byte_level = kind == kByteBpeModel;
  metadata.Set(keys::kModel, kind);
  ASSAY_RETURN_IF_ERROR(byte_level ? ReadByteLevelSteps(json, metadata)
                                   : ReadSentencePieceSteps(json, metadata));
  ASSAY_RETURN_IF_ERROR(ReadPostProcessor(json, table.size(), metadata));

  for (const JsonTree& token : model["vocab"].items()) {
    const TokenType type = byte_level ? TokenType::kNormal : SentencePieceType(token.key(), model);
    ASSAY_RETURN_IF_ERROR(table.Set(token.natural().value_or(-1), token.key(), type));
  }
  for (const JsonTree& token : json["added_tokens"].items()) {
    const int64_t id = token["id"].natural().value_or(-1);
    ASSAY_RETURN_IF_ERROR(table.Add(id, token["content"].text(), token));
  }

  ASSAY_ASSIGN_OR_RETURN(const std::vector<Pair> merges, ReadMerges(model));
  if (!byte_level) {
    if (model["byte_fallback"].flag() != true || model["ignore_merges"].flag() == true) {
      return InvalidInput("a SentencePiece model must set byte_fallback, and not ignore_merges");
    }
    if (kind == kSentencePieceModel) return SetScores(model, merges, table);
  }
  StringArray joined;
  for (const Pair& merge : merges) joined.push_back(absl::StrCat(merge.first, " ", merge.second));
  metadata.Set(keys::kMerges, std::move(joined));
  return absl::OkStatus();
}

}  // namespace assay
