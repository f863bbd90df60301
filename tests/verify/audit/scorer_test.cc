#include "verify/audit/scorer.h"

#include <algorithm>
#include <cmath>

#include "base/split_mix.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/audit/toy.h"
#include "verify/audit/judge.h"

namespace assay::audit {
namespace {

using enum Problem::Kind;

class ScorerTest : public testing::Test {
 protected:
  // An engine whose logits are the reference's, plus up to `noise`.
  Tokens Generate(int count, float noise) {
    Tokens sequence = prompt_;
    for (int i = 0; i < count; ++i) {
      std::vector<float> logits = reference_.Logits(sequence);
      for (float& logit : logits) logit += noise * static_cast<float>(random_.Next() % 100) / 100;
      sequence.push_back(std::ranges::max_element(logits) - logits.begin());
    }
    return {sequence.begin() + std::ssize(prompt_), sequence.end()};
  }

  // Makes the reference all but sure of these pieces.
  void Script(const std::vector<std::string>& pieces) {
    reference_.script = prompt_;
    for (const std::string& piece : pieces) reference_.script.push_back(ToyToken(piece));
  }

  static EngineReply TextOf(const Tokens& tokens) {
    EngineReply reply = {.finish_reason = "length"};
    for (const int32_t token : tokens) absl::StrAppend(&reply.text, tokenizer().Piece(token));
    return reply;
  }

  std::optional<Problem> Judge(const EngineReply& reply, int asked) {
    score_ = ScoreReply(reference_, ToySpelling(), prompt_, reply, asked, kLimits.margin).value();
    return JudgeReply(score_, reply, static_cast<int>(prompt_.size()), tokenizer(), kLimits);
  }

  std::string Verdict(const EngineReply& reply, int asked) {
    const std::optional<Problem> problem = Judge(reply, asked);
    return problem ? absl::StrCat(problem->name(), " at ", problem->position.value_or(-1)) : "ok";
  }

  Tokens Scored() const {
    Tokens tokens;
    for (const ScoredToken& scored : score_.tokens) tokens.push_back(scored.token);
    return tokens;
  }

  static const Tokenizer& tokenizer() { return ToySpelling().tokenizer(); }

  static constexpr Limits kLimits = {.margin = 1, .mean_margin = 0.05, .mean_drift = 0.02};
  SplitMix random_{7};
  ToyReference reference_;
  Tokens prompt_ = {kToyBos, 9};
  Score score_;
};

TEST_F(ScorerTest, FindsTheEnginesTokensInTextThatTheTokenizerCutsOtherwise) {
  int not_canonical = 0;
  for (prompt_[1] = 0; prompt_[1] < 200; ++prompt_[1]) {
    const Tokens chosen = Generate(24, 0);
    const EngineReply reply = TextOf(chosen);
    ASSERT_EQ(Verdict(reply, 24), "ok") << prompt_[1];
    EXPECT_TRUE(std::ranges::equal(Scored(), std::span(chosen).first(score_.tokens.size())));
    not_canonical += tokenizer().Encode(reply.text, {.add_special = false}).value() != chosen;
  }
  EXPECT_GT(not_canonical, 150);
}

TEST_F(ScorerTest, PassesFlippedNearTiesWithTextAlone) {
  int flips = 0;
  for (prompt_[1] = 0; prompt_[1] < 200; ++prompt_[1]) {
    ASSERT_EQ(Verdict(TextOf(Generate(40, 0.3F)), 40), "ok") << prompt_[1];
    flips += Tally::Of(score_).flips;
  }
  EXPECT_GT(flips, 200);
}

TEST_F(ScorerTest, NamesThePositionAndMarginOfAWrongToken) {
  for (int place = 0; place < 24; ++place) {
    Tokens chosen = Generate(24, 0);
    chosen[place] = ToyToken("z");
    EngineReply reply = TextOf(chosen);
    reply.reply_ids = chosen;
    Tokens before = prompt_;
    before.insert(before.end(), chosen.begin(), chosen.begin() + place);
    const std::optional<Problem> problem = Judge(reply, 24);
    ASSERT_TRUE(problem);
    EXPECT_EQ(problem->kind, kWrongToken);
    EXPECT_EQ(problem->position, 2 + place);
    EXPECT_NEAR(*problem->margin, std::ranges::max(reference_.Logits(before)) + 20, 1e-5);
  }
}

TEST_F(ScorerTest, FailsGarbageOfLikelyWordsInBoundedWork) {
  for (prompt_[1] = 0; prompt_[1] < 50; ++prompt_[1]) {
    reference_.rows = 0;
    ASSERT_TRUE(Judge(TextOf(Generate(24, 30)), 24));
    EXPECT_LT(reference_.rows, 40'000);
  }
}

TEST_F(ScorerTest, AnUnlikelyStepIntoARutFailsWithinTheDefaultMargin) {
  const auto fails = [&](const std::string& first, const std::string& rest) {
    Score score = {std::vector<ScoredToken>(24, {ToyToken(rest)})};
    score.tokens[0] = {.token = ToyToken(first), .margin = 5};
    return JudgeReply(score, {.text = "any"}, 1, tokenizer(), kDefaultLimits).has_value();
  };
  EXPECT_TRUE(fails("ab", "ab"));
  EXPECT_TRUE(fails("aa", "a"));
  EXPECT_FALSE(fails("b", "a"));
}

TEST_F(ScorerTest, RightIdsDoNotVouchForWrongText) {
  const Tokens chosen = Generate(8, 0);
  EngineReply reply = TextOf(chosen);
  reply.reply_ids = chosen;
  reply.text += "zz";
  EXPECT_EQ(Verdict(reply, 8), "wrong-token at 10");
}

TEST_F(ScorerTest, AReplyMayEndOnlyWhereTheReferenceWould) {
  Script({"a", "b", "</s>"});
  EXPECT_EQ(Verdict({.text = "ab", .finish_reason = "stop"}, 8), "ok");
  EXPECT_EQ(Verdict({.text = "a", .finish_reason = "stop"}, 8), "early-end at 3");
  EXPECT_EQ(Verdict({.text = "a", .finish_reason = "length"}, 8), "early-end at 3");
  EXPECT_EQ(Verdict({.text = "", .finish_reason = "stop"}, 8), "empty at 2");
  EXPECT_EQ(Verdict({.text = "aba", .finish_reason = "stop"}, 8), "wrong-token at 4");
  // lucebox and LocalAI say "stop" at the limit too.
  EXPECT_EQ(Verdict({.text = "a", .finish_reason = "stop"}, 1), "ok");
  Script({"</s>"});
  EXPECT_EQ(Verdict({.text = "", .finish_reason = "stop"}, 8), "ok");
}

TEST_F(ScorerTest, AllowsForWhatEnginesLeaveOutOfTheText) {
  Script({"\n", " a", "<|im_start|>", "b", " ", "</s>"});
  EXPECT_EQ(Verdict({.text = "ab"}, 8), "ok");
  EXPECT_EQ(Verdict({.text = "\n a<|im_start|>b "}, 8), "ok");
  Script({"a", "\n", "</think>", "\n", " b", "</s>"});
  EXPECT_EQ(Verdict({.reasoning = "a", .text = "b"}, 8), "ok");
  EXPECT_NE(Verdict({.text = "ab"}, 8), "ok");
  Script({"a", "\xE9", "\x87", "\x8D"});
  for (const char* cut : {"a", "a\uFFFD", "a\uFFFD\uFFFD"})
    EXPECT_EQ(Verdict({.text = cut}, 3), "ok");
}

TEST_F(ScorerTest, ReadsOneEntryForACharacterOfSeveralTokens) {
  Script({"\xE9", "\x87", "\x8D", "a"});
  const EngineReply reply = {.text = "重a",
                             .chosen = {{{ToyToken("\x8D"), "重"}}, {{ToyToken("a"), "a"}}}};
  EXPECT_EQ(Verdict(reply, 4), "ok");
  EXPECT_EQ(score_.tokens.size(), 4);
}

TEST_F(ScorerTest, StopsScoringAReplyThatIgnoresItsLimit) {
  EXPECT_EQ(Verdict(TextOf(Generate(500, 0)), 4), "overlong at 18");
}

TEST_F(ScorerTest, DriftIsTheProbabilityPlacedOtherwise) {
  Script({"a"});
  const NamedToken first = {ToyToken("a"), "a", std::log(0.7)};
  EngineReply reply = {.text = "a", .chosen = {{first, {first, {{}, "b", std::log(0.2)}}}}};
  EXPECT_EQ(Verdict(reply, 1), "ok");
  EXPECT_NEAR(score_.tokens[0].drift.value(), 0.3, 1e-5);
  reply.chosen[0].likeliest[1].logprob = -9999;
  EXPECT_EQ(Verdict(reply, 1), "ok");
  EXPECT_FALSE(score_.tokens[0].drift);
}

TEST_F(ScorerTest, SmallDifferencesFailOnceThereAreEnough) {
  const auto fails = [](int tokens, double margin, double drift) {
    return JudgeTally({tokens, tokens, margin, margin * tokens, tokens, drift * tokens}, kLimits)
        .has_value();
  };
  EXPECT_FALSE(fails(4, 0.1, 0.04));
  EXPECT_FALSE(fails(100'000, 0.04, 0.019));
  EXPECT_TRUE(fails(500, 0.1, 0));
  EXPECT_TRUE(fails(500, 0, 0.04));
}

}  // namespace
}  // namespace assay::audit
