// Checks a vocabulary of any kind, also one that we cannot run.

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "inspect/check/check.h"
#include "runtime/tokenizer/pre_tokenizers.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;

constexpr char kTopic[] = "tokenizer";

class TokenizerCheck {
 public:
  TokenizerCheck(const GgufIndex& model, const Vocabulary& vocabulary, Findings& findings)
      : model_(model), metadata_(model.metadata()), vocabulary_(vocabulary), findings_(findings) {}

  void Run(const std::string& kind) {
    IndexTokens();
    CheckEmbedding();
    CheckSpecialIds();
    CheckScores(kind);
    CheckTemplate();
    if (kind == kByteBpeModel) {
      CheckPreTokenizer();
      CheckMerges();
    }
  }

 private:
  // For faults that come by the thousand: says how many there are, and shows the first.
  struct Tally {
    void Add(int64_t index) {
      if (count++ == 0) first = index;
    }

    int64_t count = 0;
    int64_t first = 0;
  };

  static absl::string_view Start(absl::string_view text) { return text.substr(0, 64); }

  void IndexTokens() {
    Tally repeated;
    Tally untyped;
    ids_.reserve(vocabulary_.size());
    for (int32_t token = 0; token < vocabulary_.size(); ++token) {
      const TokenType type = vocabulary_.types[token];
      if (!ids_.emplace(vocabulary_.text(token), token).second) repeated.Add(token);
      if (type < TokenType{0} || type > TokenType::kByte) untyped.Add(token);
    }
    if (repeated.count > 0) {
      findings_.Fault(kTopic, "%d tokens repeat an earlier one, first token %d, \"%s\"",
                      repeated.count, repeated.first, Start((*vocabulary_.texts)[repeated.first]));
    }
    if (untyped.count > 0) {
      findings_.Fault(kTopic, "%d tokens have an unknown type, first token %d", untyped.count,
                      untyped.first);
    }
  }

  void CheckEmbedding() {
    for (const char* name : {"token_embd.weight", "output.weight"}) {
      const std::optional<size_t> tensor = model_.FindTensor(name);
      const int64_t rows = tensor ? model_.tensors()[*tensor].rows() : vocabulary_.size();
      if (rows == vocabulary_.size()) continue;
      findings_.Fault(kTopic, "%s has %d rows for %d tokens", name, rows, vocabulary_.size());
    }
  }

  void CheckSpecialIds() {
    for (const Metadata::Entry& entry : metadata_.entries()) {
      if (!entry.key.starts_with("tokenizer.ggml.") || !entry.key.ends_with("_token_id")) continue;
      const absl::StatusOr<int64_t> id = metadata_.GetInt(entry.key);
      if (!id.ok()) {
        findings_.Fault(kTopic, "%s", id.status().message());
      } else if (*id == -1 || *id == UINT32_MAX) {
        continue;  // Writers mean "none" by it.
      } else if (*id < 0 || *id >= vocabulary_.size()) {
        findings_.Fault(kTopic, "%s is %d, but there are %d tokens", entry.key, *id,
                        vocabulary_.size());
      } else if (entry.key == keys::kEos && metadata_.Has(keys::kTypes) &&
                 vocabulary_.types[*id] == TokenType::kNormal) {
        findings_.Warn(kTopic, "the end-of-text token, \"%s\", is not marked as special",
                       Start((*vocabulary_.texts)[*id]));
      }
    }
  }

  void CheckScores(const std::string& kind) {
    if (!metadata_.Has(keys::kScores)) {
      if (kind == kSentencePieceModel) {
        findings_.Warn(kTopic, "%s is missing, so pieces are merged in no trained order",
                       keys::kScores);
      }
      return;
    }
    // llama.cpp takes integers too.
    const auto* list = std::get_if<Array>(metadata_.Find(keys::kScores));
    if (list == nullptr || std::cmp_less(list->size(), vocabulary_.size())) {
      findings_.Fault(kTopic, "%s lacks a number for each of the %d tokens", keys::kScores,
                      vocabulary_.size());
    } else if (const auto* scores = std::get_if<std::vector<float>>(&list->items)) {
      if (std::ranges::any_of(*scores, [](float score) { return std::isnan(score); })) {
        findings_.Fault(kTopic, "%s holds NaN", keys::kScores);
      }
    }
  }

  void CheckPreTokenizer() {
    const std::string name = metadata_.GetString(keys::kPreTokenizer).value_or("");
    if (name.empty()) {
      findings_.Fault(kTopic,
                      "%s is missing, so how text is cut into words is a guess; convert anew",
                      keys::kPreTokenizer);
    } else if (name == "default") {
      findings_.Warn(kTopic, "%s is \"default\", which few models were trained with",
                     keys::kPreTokenizer);
    } else if (FindPreTokenizer(name) == nullptr) {
      findings_.Warn(kTopic, "the pre-tokenizer \"%s\" is not one that we know", Start(name));
    }
  }

  void CheckMerges() {
    const absl::StatusOr<const StringArray*> merges = metadata_.GetStrings(keys::kMerges);
    if (!merges.ok()) return findings_.Fault(kTopic, "%s", merges.status().message());
    Tally broken;
    std::string joined;
    for (size_t rank = 0; rank < (*merges)->size(); ++rank) {
      const absl::string_view merge = (**merges)[rank];
      const size_t space = merge.find(' ', 1);
      joined.assign(merge.data(), merge.size());
      if (space == merge.npos || !ids_.contains(joined.erase(space, 1))) {
        broken.Add(static_cast<int64_t>(rank));
      }
    }
    if (broken.count > 0) {
      findings_.Fault(kTopic, "%d merges make no token, first merge %d, \"%s\"", broken.count,
                      broken.first, Start((**merges)[broken.first]));
    }
  }

  // A template that was made for another vocabulary names markers that this one spells in pieces.
  void CheckTemplate() {
    constexpr size_t kMaxMarkerBytes = 40;
    const std::string text = metadata_.GetString("tokenizer.chat_template").value_or("");
    absl::flat_hash_set<absl::string_view> seen;
    for (size_t at = text.find("<|"); at != text.npos; at = text.find("<|", at + 1)) {
      absl::string_view marker = absl::string_view(text).substr(at, kMaxMarkerBytes);
      const size_t end = marker.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 2);
      if (end == marker.npos || marker.substr(end, 2) != "|>") continue;
      marker = marker.substr(0, end + 2);
      if (!seen.insert(marker).second) continue;
      const auto token = ids_.find(marker);
      if (token == ids_.end()) {
        findings_.Warn(kTopic, "the chat template uses %s, which is not a token", marker);
      } else if (!vocabulary_.IsSpecial(token->second)) {
        findings_.Warn(kTopic, "the chat template uses %s, which is not marked as special", marker);
      }
    }
  }

  const GgufIndex& model_;
  const Metadata& metadata_;
  const Vocabulary& vocabulary_;
  Findings& findings_;
  absl::flat_hash_map<absl::string_view, int32_t> ids_;
};

}  // namespace

void CheckTokenizer(const GgufIndex& model, Findings& findings) {
  const Metadata& metadata = model.metadata();
  if (!metadata.Has(keys::kModel) && !metadata.Has(keys::kTokens)) return;
  const absl::StatusOr<std::string> kind = metadata.GetString(keys::kModel);
  if (!kind.ok()) return findings.Fault(kTopic, "%s", kind.status().message());
  if (!Tokenizer::IsPresent(metadata)) return;
  const absl::StatusOr<Vocabulary> vocabulary = Vocabulary::Read(metadata);
  if (!vocabulary.ok()) return findings.Fault(kTopic, "%s", vocabulary.status().message());
  TokenizerCheck(model, *vocabulary, findings).Run(*kind);
}

}  // namespace assay
