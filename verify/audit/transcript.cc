#include "verify/audit/transcript.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay::audit {
namespace {

constexpr absl::string_view kReplacement = "\uFFFD";

}  // namespace

absl::StatusOr<Spelling> Spelling::Load(const Metadata& metadata) {
  if (!Tokenizer::IsPresent(metadata)) {
    return InvalidInput("the model has no tokenizer, and engines answer in text");
  }
  ASSAY_ASSIGN_OR_RETURN(Tokenizer tokenizer, Tokenizer::Load(metadata));
  ASSAY_ASSIGN_OR_RETURN(const Vocabulary vocabulary, Vocabulary::Read(metadata));
  Spelling spelling(std::move(tokenizer));
  for (int32_t token = 0; token < vocabulary.size(); ++token) {
    spelling.special_.push_back(vocabulary.IsSpecial(token));
    // SentencePiece's single bytes come first, and give way to the tokens that models use.
    spelling.by_piece_[spelling.tokenizer_.Piece(token)] = token;
  }
  return spelling;
}

bool Spelling::MayBeHidden(int32_t token) const {
  return tokenizer_.Piece(token).empty() || special_[token] || tokenizer_.EndsGeneration(token);
}

std::optional<int32_t> Spelling::Find(const NamedToken& token) const {
  if (token.id && *token.id >= 0 && *token.id < tokenizer_.size() &&
      (token.bytes.empty() || tokenizer_.Piece(*token.id) == token.bytes)) {
    return token.id;
  }
  const auto found = by_piece_.find(token.bytes);
  if (token.bytes.empty() || found == by_piece_.end()) return std::nullopt;
  return found->second;
}

Transcript::Transcript(const Spelling& spelling, const EngineReply& reply)
    : spelling_(spelling),
      text_(reply.reasoning + reply.text),
      reasoning_end_(reply.reasoning.size()) {
  while (absl::EndsWith(text_, kReplacement)) text_.resize(text_.size() - kReplacement.size());
  reasoning_end_ = std::min(reasoning_end_, text_.size());

  const bool by_ids = !reply.reply_ids.empty();
  const size_t count = by_ids ? reply.reply_ids.size() : reply.chosen.size();
  bool agrees = true;
  for (size_t i = 0; agrees && i < count; ++i) {
    agrees = AddEntry(by_ids ? NamedToken{reply.reply_ids[i]} : reply.chosen[i].token,
                      reply.chosen.size() == count ? &reply.chosen[i].likeliest : nullptr);
  }
  if (!agrees || (!entries_.empty() && entries_.back().end != text_.size())) entries_.clear();
}

bool Transcript::AddEntry(const NamedToken& named, const std::vector<NamedToken>* likeliest) {
  const size_t begin = entries_.empty() ? 0 : entries_.back().end;
  const bool is_one_token = named.id && spelling_.Find(named) == named.id;
  const std::optional<size_t> end =
      is_one_token ? EndOfToken(begin, *named.id) : EndOfText(begin, named.bytes);
  if (!end) return false;
  if (is_one_token) {
    entries_.push_back({begin, *end, named.id, likeliest});
  } else if (*end > begin) {
    entries_.push_back({begin, *end, std::nullopt, named.id ? nullptr : likeliest});
  }
  return true;
}

std::optional<size_t> Transcript::EndOfText(size_t begin, absl::string_view piece) const {
  const absl::string_view rest = absl::string_view(text_).substr(begin);
  if (absl::StartsWith(rest, piece)) return begin + piece.size();
  if (begin == 0 || begin == reasoning_end_) {
    piece = absl::StripLeadingAsciiWhitespace(piece);
    if (absl::StartsWith(rest, piece)) return begin + piece.size();
  }
  const size_t end = begin < reasoning_end_ ? reasoning_end_ : text_.size();
  if (!absl::ConsumePrefix(&piece, rest.substr(0, end - begin))) return std::nullopt;
  const bool is_dropped = absl::StripAsciiWhitespace(piece).empty() ||
                          (end == text_.size() && absl::StrContains(AsUtf8(piece), kReplacement));
  return is_dropped ? std::optional(end) : std::nullopt;
}

std::optional<size_t> Transcript::EndOfToken(size_t begin, int32_t token) const {
  const std::optional<size_t> end = EndOfText(begin, spelling_.tokenizer().Piece(token));
  return !end && spelling_.MayBeHidden(token) ? begin : end;
}

std::optional<int32_t> Transcript::NamedAt(Cursor at) const {
  return at.entry < entries_.size() ? entries_[at.entry].token : std::nullopt;
}

std::optional<Transcript::Cursor> Transcript::After(Cursor at, int32_t token) const {
  if (NamedAt(at) == token) return Cursor{entries_[at.entry].end, at.entry + 1};
  const std::optional<size_t> end = EndOfToken(at.byte, token);
  if (!end) return std::nullopt;
  if (*end == at.byte) {
    // An engine that goes on after the end of a text is at fault.
    const bool is_early = spelling_.tokenizer().EndsGeneration(token) && !IsAtEnd(at);
    return is_early ? std::nullopt : std::optional(at);
  }
  if (at.entry == entries_.size()) return Cursor{*end, at.entry};
  const Entry& entry = entries_[at.entry];
  if (entry.token || *end > entry.end) return std::nullopt;
  return Cursor{*end, at.entry + (*end == entry.end ? 1 : 0)};
}

const std::vector<NamedToken>* Transcript::LikeliestBetween(Cursor from, Cursor to) const {
  if (to.entry == from.entry || entries_[from.entry].begin != from.byte) return nullptr;
  return entries_[from.entry].likeliest;
}

Tokens Transcript::Guess(Cursor at, size_t count) const {
  Tokens guess;
  for (; guess.size() < count && NamedAt(at); at = *After(at, guess.back())) {
    guess.push_back(*NamedAt(at));
  }
  if (!guess.empty()) return guess;
  // The newline takes the space that SentencePiece puts before a text.
  constexpr size_t kBytesPerToken = 8;
  const Tokenizer& tokenizer = spelling_.tokenizer();
  guess =
      tokenizer.Encode("\n" + text_.substr(at.byte, count * kBytesPerToken), {.add_special = false})
          .value_or(Tokens());
  const auto newline = std::ranges::find_if(
      guess, [&](int32_t token) { return absl::StrContains(tokenizer.Piece(token), '\n'); });
  guess.erase(guess.begin(), newline == guess.end() ? newline : newline + 1);
  guess.resize(std::min(guess.size(), count));
  return guess;
}

}  // namespace assay::audit
