#include "verify/check.h"

#include "base/random.h"
#include "runtime/random_model.h"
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

TEST_F(Check, TheFirstDifferingTokenIsNamed) {
  for (const int position : {0, 17, 31, 32, 39}) {
    Golden golden = golden_;
    golden.cases[1].prompt[position] = 3 + 'x';
    EXPECT_THAT(Problems(golden), HasSubstr(absl::StrCat("first at position ", position,
                                                         " (token 123 \"x\" of the prompt)")));
  }
}

TEST_F(Check, MetadataThatCannotAffectResultsDoesNotCount) {
  const std::pair<const char*, Value> edits[] = {{"general.name", "renamed"},
                                                 {"general.alignment", uint32_t{4096}},
                                                 {"llama.block_count", uint64_t{1}},
                                                 {"llama.attention.layer_norm_rms_epsilon", 1e-5},
                                                 {"llama.rope.freq_base", uint32_t{10000}},
                                                 {"llama.rope.scaling.finetuned", true},
                                                 {"llama.vocab_size", uint32_t{260}},
                                                 {"llama.context_length", uint32_t{4096}},
                                                 {"tokenizer.chat_template", "any"},
                                                 {"tokenizer.ggml.pre", "default"},
                                                 {"tokenizer.ggml.add_bos_token", true},
                                                 {"tokenizer.ggml.padding_token_id", uint32_t{0}}};
  for (const auto& [key, value] : edits) EXPECT_EQ(ProblemsAfterSetting(key, value), "") << key;
}

TEST_F(Check, MetadataThatCanCountsEvenIfNoCaseShowsIt) {
  const Metadata clean = model_.metadata();
  const std::tuple<const char*, Value, const char*> edits[] = {
      {"llama.rope.freq_base", 500.0F, "model: key llama.rope.freq_base is not in the golden"},
      {"llama.attention.sliding_window", uint32_t{60}, "model: key llama.attention.sliding_window"},
      {"llama.context_length", uint32_t{20}, "model: key llama.context_length differs"},
      {"tokenizer.ggml.eot_token_id", uint32_t{0}, "tokenizer: the setting end tokens differs"},
      {"tokenizer.ggml.scores", Array{std::vector<float>(kTinyVocabulary, -1)},
       "tokenizer: the setting tokenizer.ggml.scores"}};
  for (const auto& [key, value, problem] : edits) {
    model_.mutable_metadata() = clean;
    EXPECT_THAT(ProblemsAfterSetting(key, value), testing::StartsWith(problem));
  }
}

TEST_F(Check, NoEditOfAnyArchitecturesKeysIsBlamedOnTheBuild) {
  for (const char* kind : {"gpt2", "qwen3moe", "gemma4", "deepseek4"}) {
    const RandomModel clean(
        kind,
        {.width = 64, .hidden = 32, .type = TensorType::kQ8_0, .routed_type = TensorType::kQ8_0},
        1);
    ASSERT_OK(clean.Save(path_));
    const Suite suite = {{{.name = "ids", .prompt = SeededTokens(40, 300, 1), .reply_length = 1}}};
    const Golden golden = RecordGolden(*Session::Open({path_, "cpu", 1}).value(), suite).value();
    for (const auto& [key, value] : clean.metadata.entries()) {
      RandomModel edited = clean;
      edited.metadata.Remove(key);
      ASSERT_OK(edited.Save(path_));
      if (!GgufReader::Open(path_).ok()) continue;
      EXPECT_THAT(Problems(golden), testing::Not(HasSubstr("ids:"))) << key;
      if (!std::holds_alternative<uint32_t>(value) || key.ends_with("context_length")) continue;
      edited.metadata.Set(key, std::get<uint32_t>(value) + 2);
      ASSERT_OK(edited.Save(path_));
      if (!GgufReader::Open(path_).ok()) continue;
      EXPECT_THAT(Problems(golden), HasSubstr("model: key " + key));
    }
  }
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
