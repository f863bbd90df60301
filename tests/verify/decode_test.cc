#include "verify/decode.h"

#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"
#include "verify/generate.h"

namespace assay {
namespace {

constexpr Sampling kSamplings[] = {{}, {.temperature = 1.5, .top_k = 30, .top_p = 0.9, .seed = 3}};

// Knows the text, and spoils one guess in five.
class Unreliable final : public Drafter {
 public:
  explicit Unreliable(Tokens text) : text_(std::move(text)) {}

  absl::StatusOr<Tokens> Guess(const Tokens& sequence, int most) override {
    Tokens guesses(random_.Int(0, std::min(most, 12)));
    for (size_t i = 0; i < guesses.size(); ++i) {
      guesses[i] = (text_[sequence.size() + i] + (random_.Int(0, 4) == 0 ? 1 : 0)) % 301;
    }
    return guesses;
  }

 private:
  Tokens text_;
  Random random_{1};
};

class Drafts : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const absl::StatusOr<Device> device = OpenDevice(GetParam());
    if (!device.ok()) GTEST_SKIP() << device.status().message();
  }

  std::string Make(const std::string& kind, int vocabulary = 301, int context = 4096) const {
    std::string path = dir_.Path(absl::StrCat(kind, vocabulary, "-", context));
    const RandomSizes sizes = {
        .width = 64, .hidden = 32, .vocabulary = vocabulary, .context = context};
    EXPECT_OK(RandomModel(kind, sizes, 1).Save(path));
    return path;
  }

  static Reply Run(Session& session, const Tokens& prompt, const GenerateOptions& options) {
    const absl::StatusOr<Reply> reply =
        Generate(session, prompt, options, [](absl::string_view) {});
    EXPECT_OK(reply);
    return reply.value_or(Reply());
  }

  const TempDir dir_;
};
INSTANTIATE_TEST_SUITE_P(, Drafts, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

// Windows and compressors hold rings, which wrong guesses must leave no trace in.
TEST_P(Drafts, WrongGuessesChangeNoToken) {
  const Tokens prompt = SeededTokens(30, 301, 1);
  for (const char* kind : {"llama", "gemma4", "deepseek4"}) {
    ASSERT_OK_AND_ASSIGN(const auto session, Session::Open({Make(kind), GetParam(), 1, 5}));
    for (const Sampling& sampling : kSamplings) {
      const Tokens plain = Run(*session, prompt, {80, sampling}).tokens;
      Tokens text = prompt;
      text.insert(text.end(), plain.begin(), plain.end());
      Unreliable drafter(text);
      ASSERT_OK_AND_ASSIGN(const auto context, session->NewContext(std::ssize(text) - 1));
      ASSERT_OK_AND_ASSIGN(const Reply drafted,
                           DecodeReply(*context, prompt, {80}, sampling, &drafter, [](int32_t) {}));
      EXPECT_EQ(drafted.tokens, plain) << kind;
      EXPECT_EQ(drafted.passes + drafted.accepted, 80);
      EXPECT_THAT(drafted.accepted, testing::AllOf(testing::Gt(20), testing::Lt(drafted.guessed)));
    }
  }
}

TEST_P(Drafts, AnyModelMayGuessAndTheModelItselfIsAlwaysRight) {
  const std::string model = Make("qwen3moe");
  const Tokens prompt = SeededTokens(20, 301, 2);
  ASSERT_OK_AND_ASSIGN(const auto session, Session::Open({model, GetParam(), 1}));
  for (const Sampling& sampling : kSamplings) {
    const Tokens plain = Run(*session, prompt, {50, sampling}).tokens;
    const Reply own = Run(*session, prompt, {50, sampling, {model}});
    EXPECT_EQ(own.tokens, plain);
    EXPECT_EQ(own.accepted, own.guessed);
    EXPECT_LT(own.passes, 15);
    for (const std::string& other :
         {Make("llama", 40), Make("llama", 900, 30), Make("llama", 301, 8)}) {
      EXPECT_EQ(Run(*session, prompt, {50, sampling, {other}}).tokens, plain) << other;
    }
  }
}

TEST_P(Drafts, LookupGuessesWhatFollowedTheSameTokensBefore) {
  ASSERT_OK_AND_ASSIGN(const auto session, Session::Open({Make("llama"), GetParam(), 1}));
  const auto guess = [&](const Tokens& sequence, int most) {
    return NewDrafter(*session, {"lookup"}, {}, 100).value()->Guess(sequence, most).value();
  };
  EXPECT_EQ(guess({1, 2, 3, 4, 5, 6, 7, 9, 1, 2, 3, 4}, 9), (Tokens{5, 6, 7}));
  EXPECT_EQ(guess({1, 2, 3, 4, 5, 6, 7, 9, 1, 2, 3, 4}, 0), Tokens());
  EXPECT_EQ(guess({1, 2, 1, 2, 1, 2, 1, 2}, 4), (Tokens{1, 2, 1, 2}));
  EXPECT_EQ(guess({1, 2, 3, 2}, 9), Tokens());
}

}  // namespace
}  // namespace assay
