#include "verify/check.h"

#include "base/random.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/tiny_model.h"
#include "verify/record.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Check : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(WriteGguf(model_, path_));
    ASSERT_OK_AND_ASSIGN(const auto session, Session::Open({path_, "scalar", 1}));
    const Suite suite = {{{.name = "text", .prompt_text = "Weigh it.", .reply_length = 4},
                          {.name = "ids", .prompt = SeededTokens(40, kTinyVocabulary, 1)}}};
    ASSERT_OK_AND_ASSIGN(golden_, RecordGolden(*session, suite));
  }

  // "NAME: PROBLEM" lines, or nothing for a pass.
  std::string Problems(const Golden& golden, int batch = 64) const {
    const auto session = Session::Open({path_, "cpu", 1, batch});
    const auto results = session.ok() ? CheckGolden(**session, golden) : session.status();
    EXPECT_OK(results);
    std::string lines;
    for (const CheckResult& result : results.value_or(std::vector<CheckResult>())) {
      for (const std::string& problem : result.problems) {
        absl::StrAppend(&lines, result.name, ": ", problem, "\n");
      }
    }
    return lines;
  }

  std::string ProblemsAfterSetting(const std::string& key, const Value& value) {
    model_.mutable_metadata().Set(key, value);
    EXPECT_OK(WriteGguf(model_, path_));
    return Problems(golden_);
  }

  const TempDir dir_;
  const std::string path_ = dir_.Path("model.gguf");
  MemorySource model_ = TinyModel(64);
  Golden golden_;
};

TEST_F(Check, PassesOnAnotherBackEndAtAnyBatchSize) {
  for (const int batch : {1, 7, 64}) EXPECT_EQ(Problems(golden_, batch), "") << batch;
}

TEST_F(Check, AFlippedWeightBitNamesItsTensor) {
  const std::string clean = Contents(path_);
  ASSERT_OK(WriteGguf(model_, dir_.Path("layout.gguf")));
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(dir_.Path("layout.gguf")));
  Random random(1);
  for (size_t i = 0; i < file->tensors().size(); ++i) {
    const TensorInfo& tensor = file->tensors()[i];
    std::string damaged = clean;
    char& byte = damaged[file->location(i).offset + random.Int(0, tensor.bytes() - 1)];
    byte = static_cast<char>(byte ^ (1 << random.Int(0, 7)));
    dir_.Write("model.gguf", damaged);
    EXPECT_THAT(Problems(golden_),
                testing::MatchesRegex("model: tensor " + tensor.name + " differs[^\n]*\n"));
  }
}

TEST_F(Check, EveryHashCounts) {
  Golden golden = golden_;
  const auto expect_caught = [&](std::string& hash, const std::string& problem) {
    const char digit = std::exchange(hash[0], hash[0] == '0' ? '1' : '0');
    EXPECT_THAT(Problems(golden), HasSubstr(problem));
    hash[0] = digit;
  };
  for (auto& [name, hash] : golden.model.tensors) expect_caught(hash, name);
  for (GoldenCase& recorded : golden.cases) {
    expect_caught(recorded.response_hash, recorded.name + ": the golden was altered");
    for (LogitRange& range : recorded.logits) {
      expect_caught(range.hash, absl::StrCat("first at positions ", range.first, "-", range.last));
      expect_caught(range.marks, absl::StrCat("first at position ", range.first, " "));
    }
  }
}

TEST_F(Check, EveryTokenCounts) {
  Golden golden = golden_;
  for (Tokens* tokens :
       {&golden.cases[0].prompt, &golden.cases[1].prompt, &golden.cases[1].reply}) {
    for (int32_t& token : *tokens) {
      token ^= 1;
      EXPECT_NE(Problems(golden), "");
      token ^= 1;
    }
  }
  golden.cases[1].prompt[0] = kTinyVocabulary;
  EXPECT_THAT(Problems(golden), HasSubstr("ids: token 260"));
}

TEST_F(Check, OnlyMetadataThatAffectsResultsCounts) {
  EXPECT_EQ(ProblemsAfterSetting("general.name", "renamed"), "");
  EXPECT_EQ(ProblemsAfterSetting("general.alignment", uint32_t{4096}), "");
  EXPECT_EQ(ProblemsAfterSetting("llama.block_count", uint64_t{1}), "");
  EXPECT_EQ(ProblemsAfterSetting("llama.rope.freq_base", 500.0F),
            "model: key llama.rope.freq_base is not in the golden\n");
}

TEST_F(Check, AnotherModelIsNamedAsThatEvenIfItCannotLoad) {
  EXPECT_THAT(ProblemsAfterSetting("llama.block_count", uint32_t{2}),
              HasSubstr("model: key llama.block_count differs"));
}

TEST_F(Check, ATokenizerDifferenceIsReportedAsThat) {
  EXPECT_EQ(ProblemsAfterSetting("tokenizer.ggml.add_bos_token", false),
            "tokenizer: the setting added tokens differs: recorded [1], found []\n"
            "tokenizer: the sample text is tokenized differently at token 0: recorded 1, found 87\n"
            "tokenizer: the prompt of text is tokenized differently at token 0: recorded 1, found "
            "90\n");
}

TEST_F(Check, AnotherArithmeticCannotBeChecked) {
  golden_.arithmetic = 999;
  ASSERT_OK_AND_ASSIGN(const auto session, Session::Open({path_, "cpu", 1}));
  EXPECT_ERROR(CheckGolden(*session, golden_), "arithmetic 999");
}

}  // namespace
}  // namespace assay
