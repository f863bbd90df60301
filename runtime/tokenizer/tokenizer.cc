#include "runtime/tokenizer/tokenizer.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "runtime/tokenizer/special_tokens.h"
#include "runtime/tokenizer/word_model.h"

namespace assay {
namespace {

// Collects the tokens of one text. Most words repeat, so it copies those that it has seen.
class TokenList {
 public:
  explicit TokenList(const WordModel& model) : model_(model) {}

  void AddToken(int32_t token) {
    if (token != kNoToken) tokens_.push_back(token);
  }

  void AddWord(absl::string_view word) {
    if (const auto seen = seen_.find(word); seen != seen_.end()) {
      for (size_t i = seen->second.first; i < seen->second.second; ++i) {
        tokens_.push_back(tokens_[i]);
      }
      return;
    }
    const size_t begin = tokens_.size();
    model_.EncodeWord(word, merger_, tokens_);
    if (seen_.size() < kMaxWords) seen_.try_emplace(word, begin, tokens_.size());
  }

  std::vector<int32_t> Take() { return std::move(tokens_); }

 private:
  static constexpr size_t kMaxWords = 1 << 16;

  const WordModel& model_;
  PairMerger merger_;
  std::vector<int32_t> tokens_;
  absl::flat_hash_map<std::string, std::pair<size_t, size_t>> seen_;  // Ranges of tokens_.
};

absl::StatusOr<std::unique_ptr<WordModel>> LoadWordModel(const Metadata& metadata,
                                                         const Vocabulary& vocabulary) {
  ASSAY_ASSIGN_OR_RETURN(const std::string kind, metadata.GetString(tokenizer_keys::kModel));
  if (kind == kByteBpeModel) return LoadByteBpe(metadata, vocabulary);
  if (kind == kSentencePieceModel) return LoadSentencePiece(metadata, vocabulary);
  if (kind == kGemma4Model) return LoadGemma4(metadata, vocabulary);
  return InvalidInput(
      "the tokenizer \"%s\" is not supported; expected %s (byte-level BPE), %s (SentencePiece) or "
      "%s",
      kind, kByteBpeModel, kSentencePieceModel, kGemma4Model);
}

}  // namespace

struct Tokenizer::Parts {
  absl::Status LoadSpecialTokens(const Vocabulary& vocabulary) {
    special.resize(vocabulary.size());
    for (int32_t token = 0; token < vocabulary.size(); ++token) {
      const absl::string_view text = vocabulary.text(token);
      const bool is_end = NamesAnEnd(text);
      if (is_end) ends.insert(token);
      if (!is_end && !vocabulary.IsSpecial(token)) continue;
      if (text.size() > SpecialTokens::kMaxBytes) {
        return InvalidInput("special token %d has %d bytes; the limit is %d", token, text.size(),
                            SpecialTokens::kMaxBytes);
      }
      special[token] = true;
      all_special.Add(text, token);
      if (vocabulary.types[token] == TokenType::kUserDefined) user_defined.Add(text, token);
    }
    return absl::OkStatus();
  }

  // Files in the wild write -1, in any width, for a token that they lack.
  absl::StatusOr<int32_t> ReadToken(const Metadata& metadata, const char* key,
                                    int32_t fallback) const {
    ASSAY_ASSIGN_OR_RETURN(const int64_t token, metadata.GetInt(key, fallback));
    return token >= 0 && token < std::ssize(special) ? static_cast<int32_t>(token) : kNoToken;
  }

  absl::Status LoadBoundaries(const Metadata& metadata) {
    namespace keys = tokenizer_keys;
    const WordModel::Defaults defaults = model->defaults();
    ASSAY_ASSIGN_OR_RETURN(const int32_t bos, ReadToken(metadata, keys::kBos, defaults.bos));
    ASSAY_ASSIGN_OR_RETURN(const int32_t eos, ReadToken(metadata, keys::kEos, defaults.eos));
    ASSAY_ASSIGN_OR_RETURN(const bool asks_bos, metadata.GetBool(keys::kAddBos, defaults.add_bos));
    const bool add_bos = asks_bos || defaults.needs_bos;
    ASSAY_ASSIGN_OR_RETURN(const bool add_eos, metadata.GetBool(keys::kAddEos, false));
    first = add_bos ? bos : kNoToken;
    last = add_eos ? eos : kNoToken;
    if ((add_bos && bos == kNoToken) || (add_eos && eos == kNoToken)) {
      return InvalidInput("the tokenizer is to add a token, but %s names none",
                          add_bos && bos == kNoToken ? keys::kBos : keys::kEos);
    }
    ends.insert(eos);
    for (const char* key : {keys::kEndOfTurn, keys::kEndOfMessage}) {
      ASSAY_ASSIGN_OR_RETURN(const int32_t end, ReadToken(metadata, key, kNoToken));
      ends.insert(end);
    }
    ends.erase(kNoToken);
    return absl::OkStatus();
  }

  std::unique_ptr<WordModel> model;
  std::vector<bool> special;  // For each token.
  SpecialTokens all_special;
  SpecialTokens user_defined;
  int32_t first = kNoToken;  // What `add_special` puts around a text.
  int32_t last = kNoToken;
  absl::flat_hash_set<int32_t> ends;
};

bool Tokenizer::IsPresent(const Metadata& metadata) {
  const auto kind = metadata.GetString(tokenizer_keys::kModel, kNoTokenizerModel);
  return !kind.ok() || (*kind != kNoTokenizerModel && *kind != "no_vocab");
}

absl::StatusOr<Tokenizer> Tokenizer::Load(const Metadata& metadata) {
  if (!IsPresent(metadata)) return InvalidInput("the model has no tokenizer");
  ASSAY_ASSIGN_OR_RETURN(const Vocabulary vocabulary, Vocabulary::Read(metadata));
  auto parts = std::make_shared<Parts>();
  ASSAY_ASSIGN_OR_RETURN(parts->model, LoadWordModel(metadata, vocabulary));
  ASSAY_RETURN_IF_ERROR(parts->LoadSpecialTokens(vocabulary));
  ASSAY_RETURN_IF_ERROR(parts->LoadBoundaries(metadata));
  return Tokenizer(std::move(parts));
}

int32_t Tokenizer::size() const { return static_cast<int32_t>(parts_->special.size()); }

std::optional<int32_t> Tokenizer::start() const {
  return parts_->first == kNoToken ? std::nullopt : std::optional(parts_->first);
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::Encode(absl::string_view text,
                                                       EncodeOptions options) const {
  if (text.size() > kMaxTextBytes) {
    return InvalidInput("the text has %d bytes; the limit is %d", text.size(), kMaxTextBytes);
  }
  const SpecialTokens& special = options.parse_special ? parts_->all_special : parts_->user_defined;
  TokenList list(*parts_->model);
  if (options.add_special) list.AddToken(parts_->first);
  for (bool starts_text = true; !text.empty(); starts_text = false) {
    const SpecialTokens::Match match = special.Find(text);
    if (match.begin > 0) {
      ASSAY_RETURN_IF_ERROR(
          parts_->model->Split(text.substr(0, match.begin), starts_text,
                               [&](absl::string_view word) { list.AddWord(word); }));
    }
    list.AddToken(match.token);
    text.remove_prefix(match.end);
  }
  if (options.add_special) list.AddToken(parts_->last);
  return list.Take();
}

absl::string_view Tokenizer::Piece(int32_t token) const {
  return token >= 0 && token < size() ? parts_->model->pieces()[token] : "";
}

std::string Tokenizer::Decode(std::span<const int32_t> tokens) const {
  std::string text;
  bool starts_passage = true;
  for (size_t i = 0; i < tokens.size(); ++i) {
    absl::string_view piece = Piece(tokens[i]);
    const bool is_special = !piece.empty() && parts_->special[tokens[i]];
    const bool starts_text = i == 0 || (i == 1 && tokens[0] == parts_->first);
    if (starts_passage && !is_special && parts_->model->AddsSpace(starts_text)) {
      absl::ConsumePrefix(&piece, " ");
    }
    absl::StrAppend(&text, piece);
    starts_passage = is_special;
  }
  return text;
}

bool Tokenizer::EndsGeneration(int32_t token) const { return parts_->ends.contains(token); }

}  // namespace assay
