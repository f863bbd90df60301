#include "verify/built_in_suite.h"

#include <algorithm>

#include "base/status.h"
#include "runtime/context.h"

namespace assay {
namespace {

constexpr int kPromptLengths[] = {1, 120, 126, 127, 128, 129, 130, 322, 1022, 2022};

constexpr absl::string_view kText =
    "The old assay office stood at the end of the harbour road, and every morning the miners "
    "came down from the hills with their bags of ore. The woman who kept it trusted nothing that "
    "she had not weighed twice. She would crush a sample, mix it with lead, and leave it in the "
    "furnace until only a small bright bead remained. Then she closed the door, waited for the air "
    "to be still, and set the bead on her balance.\n\n"
    "\"You can't argue with it,\" she told a young man who had hoped for more. \"Take the rest to "
    "the city if you like. If their scales are honest, they'll tell you the same.\" He went, and "
    "was gone for a week, and when he came back he laid their paper beside hers without a word. "
    "The two figures agreed to the last place.\n\n"
    "After that he often stayed to help. He learned to sweep the floor before the fire was lit, to "
    "write each number down as soon as he had read it, and never to rub one out. In winter, when "
    "the road was closed and no one came, they tested the weights themselves against a set that "
    "was kept in a locked box. One of them had worn a little light, and they spent the rest of the "
    "month going back through the books to find everyone who should be told.\n\n"
    "Lot 1047, 3 March: 29.166 g gave 12,480 units (+0.5%); DON'T re-melt.\n"
    "for (int i = 0; i < n; ++i) {\n\tsum += x[i];   // in order\n}\n"
    "Café, Straße, вес, 重さ.\n\n";

// Long enough for a ring to wrap at the default batch, and for an indexer to drop a fifth of its
// rows. Zero if the model has no such horizon, or only one that would take long to reach.
int LengthPast(const Horizons& horizons) {
  constexpr int kFarthest = 8192;
  constexpr int kRingSlack = 384;
  const auto near = [&](int horizon) { return horizon > 0 && horizon <= kFarthest; };
  return std::max(near(horizons.window) ? horizons.window + Context::kDefaultBatch + kRingSlack : 0,
                  near(horizons.selection) ? horizons.selection + horizons.selection / 4 : 0);
}

std::vector<int> PromptLengths(const Model& model) {
  std::vector<int> lengths(std::begin(kPromptLengths), std::end(kPromptLengths));
  const int past = std::min(LengthPast(model.horizons()),
                            model.context_length() - SuiteCase::kDefaultReplyLength + 1);
  if (past > lengths.back()) lengths.push_back(past);
  std::erase_if(lengths, [&](int length) { return length > model.context_length(); });
  return lengths;
}

}  // namespace

absl::string_view BuiltInText() { return kText; }

absl::StatusOr<Suite> BuiltInSuite(const Model& model, const Tokenizer* tokenizer) {
  Tokens opening;  // BOS, if the model wants it.
  Tokens body;
  if (tokenizer != nullptr) {
    ASSAY_ASSIGN_OR_RETURN(const Tokens marked, tokenizer->Encode(kText));
    ASSAY_ASSIGN_OR_RETURN(body, tokenizer->Encode(kText, {.add_special = false}));
    if (!body.empty() && marked.front() != body.front()) opening.push_back(marked.front());
  }
  Suite suite;
  for (const int length : PromptLengths(model)) {
    Tokens prompt = body.empty() ? SeededTokens(length, model.vocabulary(), length) : opening;
    // Each prompt starts elsewhere, so that what one leaves in the cache cannot pass for the next.
    for (size_t next = 11 * suite.cases.size(); std::ssize(prompt) < length; ++next) {
      prompt.push_back(body[next % body.size()]);
    }
    suite.cases.push_back({.name = absl::StrCat("prompt-", length), .prompt = std::move(prompt)});
  }
  return suite;
}

}  // namespace assay
