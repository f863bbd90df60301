#include "runtime/tokenizer/special_tokens.h"

namespace assay {

void SpecialTokens::Add(absl::string_view text, int32_t token) {
  if (text.empty()) return;
  first_bytes_.set(static_cast<uint8_t>(text[0]));
  size_t node = 0;
  for (const char byte : text) {
    const auto [child, is_new] = children_.try_emplace(Edge(node, byte), tokens_.size());
    if (is_new) tokens_.push_back(kNoToken);
    node = child->second;
  }
  tokens_[node] = token;
}

SpecialTokens::Match SpecialTokens::Find(absl::string_view text) const {
  Match match = {text.size(), text.size(), kNoToken};
  for (size_t begin = 0; begin < text.size() && match.token == kNoToken; ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    size_t node = 0;
    for (size_t i = begin; i < text.size(); ++i) {
      const auto child = children_.find(Edge(node, text[i]));
      if (child == children_.end()) break;
      node = child->second;
      if (tokens_[node] != kNoToken) match = {begin, i + 1, tokens_[node]};
    }
  }
  return match;
}

}  // namespace assay
