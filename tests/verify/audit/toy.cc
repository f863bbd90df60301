#include "tests/verify/audit/toy.h"

#include "absl/strings/str_format.h"
#include "base/split_mix.h"
#include "runtime/tokenizer/keys.h"

namespace assay::audit {
namespace {

constexpr int kFirstWord = 5 + 256;

}  // namespace

Metadata ToyMetadata() {
  std::vector<std::string> texts = {"<s>", "</s>", "</think>", "<|im_start|>", "<|im_end|>"};
  std::vector<int32_t> types(texts.size(), static_cast<int32_t>(TokenType::kControl));
  for (int byte = 0; byte < 256; ++byte) texts.push_back(absl::StrFormat("<0x%02X>", byte));
  types.resize(texts.size(), static_cast<int32_t>(TokenType::kByte));
  texts.insert(texts.end(),
               {"a", "b", "aa", "ab", "ba", "bb", "aab", "aba", "bab", "▁", "▁a", "▁b", "▁ab"});
  types.resize(texts.size(), static_cast<int32_t>(TokenType::kNormal));
  Metadata metadata;
  metadata.Set(tokenizer_keys::kModel, "llama");
  metadata.Set(tokenizer_keys::kTokens, texts);
  metadata.Set(tokenizer_keys::kTypes, types);
  metadata.Set(tokenizer_keys::kScores, std::vector<float>(texts.size()));
  metadata.Set(tokenizer_keys::kBos, uint32_t{kToyBos});
  metadata.Set(tokenizer_keys::kEos, uint32_t{kToyEnd});
  return metadata;
}

const Spelling& ToySpelling() {
  static const Spelling spelling = Spelling::Load(ToyMetadata()).value();
  return spelling;
}

int32_t ToyToken(absl::string_view piece) {
  return ToySpelling().Find({.bytes = std::string(piece)}).value();
}

std::vector<float> ToyReference::Logits(std::span<const int32_t> context) const {
  uint64_t seed = 0;
  for (const int32_t token : context) seed = SplitMix(seed + token).Next();
  SplitMix random(seed);
  std::vector<float> logits(ToySpelling().tokenizer().size(), -20);
  for (size_t token = kFirstWord; token < logits.size(); ++token) {
    logits[token] = static_cast<float>(random.Next() % 12000) / 1000;
  }
  if (context.size() < script.size()) logits[script[context.size()]] = 30;
  return logits;
}

absl::Status ToyReference::Evaluate(std::span<const int32_t> sequence, size_t first, RowSink sink) {
  for (size_t i = first; i < sequence.size(); ++i, ++rows) sink(Logits(sequence.first(i + 1)));
  return absl::OkStatus();
}

}  // namespace assay::audit
