#include "runtime/context.h"

#include <bit>
#include <cfenv>

#include "kernels/math/narrow.h"
#include "kernels/open_backend.h"
#include "kernels/scalar/scalar_backend.h"
#include "tests/runtime/random_model.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using Tokens = std::vector<int32_t>;
using LogitBits = std::vector<uint32_t>;

Tokens RandomTokens(int count, uint64_t seed = 1) {
  Random random(seed);
  Tokens tokens(count);
  for (int32_t& token : tokens) {
    token = static_cast<int32_t>(random.Int(0, RandomModel::kVocabulary - 1));
  }
  return tokens;
}

absl::StatusOr<LogitBits> LogitsOf(Context& context, const Tokens& tokens,
                                   size_t first_wanted = 0) {
  LogitBits bits;
  ASSAY_RETURN_IF_ERROR(context.Evaluate(
      tokens, first_wanted, [&](size_t first, std::span<const float> logits, auto /*likeliest*/) {
        EXPECT_EQ((first - first_wanted) * RandomModel::kVocabulary, bits.size());
        std::ranges::transform(logits, std::back_inserter(bits), std::bit_cast<uint32_t, float>);
        return absl::OkStatus();
      }));
  return bits;
}

class SavedModel {
 public:
  explicit SavedModel(const RandomModel& model) {
    EXPECT_OK(model.Save(folder_.Path("model.gguf")));
    file_ = GgufReader::Open(folder_.Path("model.gguf")).value();
  }

  absl::StatusOr<std::unique_ptr<Model>> Load(Backend& backend) const {
    return Model::Load(*file_, backend);
  }

  absl::StatusOr<LogitBits> Logits(Backend& backend, const Tokens& tokens, int batch) const {
    ASSAY_ASSIGN_OR_RETURN(const auto model, Load(backend));
    ASSAY_ASSIGN_OR_RETURN(const auto context, Context::Create(*model, std::ssize(tokens), batch));
    return LogitsOf(*context, tokens);
  }

 private:
  TempDir folder_;
  std::unique_ptr<GgufReader> file_;
};

class Logits : public BackendTest {
 protected:
  void ExpectTheDefinition(const RandomModel& random, int count, const std::vector<int>& batches) {
    const SavedModel model(random);
    const Tokens tokens = RandomTokens(count);
    ASSERT_OK_AND_ASSIGN(const LogitBits expected, model.Logits(definition(), tokens, 100));
    for (const int batch : batches) {
      ASSERT_OK_AND_ASSIGN(const LogitBits actual, model.Logits(backend(), tokens, batch));
      EXPECT_TRUE(actual == expected) << "batch " << batch;
    }
  }
};
INSTANTIATE_ON_FAST_BACKENDS(Logits);

TEST_P(Logits, AreTheSameForEveryArchitecture) {
  uint64_t seed = 0;
  for (const char* architecture : {"gpt2", "llama", "qwen2", "qwen3"}) {
    for (const int width : {100, 96, 256}) {
      SCOPED_TRACE(testing::Message() << architecture << ", width " << width);
      ExpectTheDefinition(RandomModel(architecture, width, ++seed), 140, {1, 6, 140});
    }
  }
}

TEST_P(Logits, AreTheSameInBatchesFromOneTo2048) {
  ExpectTheDefinition(RandomModel("llama", 256, 1), 2100,
                      {1, 2, 4, 5, 8, 9, 127, 128, 129, 512, 2047, 2048});
}

TEST_P(Logits, AreTheSameWithASlidingWindow) {
  RandomModel model("llama", 64, 1);
  model.metadata.Set("llama.attention.sliding_window", uint32_t{130});
  ExpectTheDefinition(model, 400, {1, 77, 400});
}

TEST_P(Logits, IgnoreThreadCountAndTheCallersFloatMode) {
  const SavedModel model(RandomModel("qwen3", 256, 2));
  const Tokens tokens = RandomTokens(70);
  ASSERT_OK_AND_ASSIGN(const LogitBits expected, model.Logits(definition(), tokens, 70));
  ASSERT_OK_AND_ASSIGN(const Device device, OpenDevice(GetParam().device));
  for (const int threads : {1, 2, 7}) {
    std::fesetround(FE_UPWARD);
    ThreadPool pool(threads);
    const auto other = OpenBackend(device, pool).value();
    const auto actual = model.Logits(*other, tokens, 23);
    std::fesetround(FE_TONEAREST);
    ASSERT_OK(actual);
    EXPECT_TRUE(*actual == expected) << threads << " threads";
  }
}

TEST_P(Logits, AreTheSameAfterARewindAndForALaterFirstRow) {
  const SavedModel saved(RandomModel("qwen2", 256, 3));
  const Tokens tokens = RandomTokens(300);
  ASSERT_OK_AND_ASSIGN(const LogitBits all, saved.Logits(backend(), tokens, 300));
  const LogitBits expected(all.begin() + ptrdiff_t{250} * RandomModel::kVocabulary, all.end());

  ASSERT_OK_AND_ASSIGN(const auto model, saved.Load(backend()));
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, 300, 64));
  ASSERT_OK(context->Predict(std::span(tokens).first(100)));
  ASSERT_OK(context->Predict(RandomTokens(200, 2)));
  context->Rewind(100);
  ASSERT_OK_AND_ASSIGN(const LogitBits actual,
                       LogitsOf(*context, Tokens(tokens.begin() + 100, tokens.end()), 150));
  EXPECT_TRUE(actual == expected);

  context->Rewind(299);
  ASSERT_OK_AND_ASSIGN(const int32_t next, context->Predict({&tokens.back(), 1}));
  const auto last_row = std::span(all).last(RandomModel::kVocabulary);
  EXPECT_EQ(next, std::ranges::max_element(last_row, {}, std::bit_cast<float, uint32_t>) -
                      last_row.begin());
}

TEST_P(Logits, ThatAreNotFiniteAreAnErrorThatNamesTheLayer) {
  for (const auto& [name, culprit] :
       {std::pair("token_embd.weight", "the embedding"),
        {"blk.0.attn_k.weight", "the attention of layer 0"},
        {"blk.1.attn_output.weight", "the attention of layer 1"},
        {"blk.0.ffn_gate.weight", "the feed-forward block of layer 0"},
        {"blk.1.ffn_down.weight", "the feed-forward block of layer 1"},
        {"output.weight", "the output layer"}}) {
    RandomModel random("llama", 256, 4);
    const TensorInfo info = random.tensors.at(name).info;
    std::vector<float> values = Random(1).Normals(info.elements(), 0.05F);
    values[5] = kInfinity;
    random.SetF32(name, info.shape, values);
    const SavedModel model(random);
    for (Backend* device : {&definition(), &backend()}) {
      EXPECT_ERROR(model.Logits(*device, Tokens(20, 0), 1), culprit);
      EXPECT_ERROR(model.Logits(*device, Tokens(20, 0), 20), culprit);
    }
  }
}

class BadInput : public testing::Test {
 protected:
  absl::Status Load() { return SavedModel(random).Load(backend).status(); }

  absl::Status LoadWith(const std::string& key, const Value& value) {
    const Metadata sound = random.metadata;
    random.metadata.Set(key, value);
    absl::Status status = Load();
    random.metadata = sound;
    return status;
  }

  RandomModel random{"llama", 64, 1};
  ThreadPool pool{1};
  scalar::ScalarBackend backend{pool};
};

TEST_F(BadInput, MetadataThatCannotBeHonouredIsRefused) {
  EXPECT_ERROR(LoadWith("general.architecture", "mamba"),
               "'mamba': Assay runs deepseek4, gemma4, gpt2, llama");
  EXPECT_ERROR(LoadWith("llama.attention.head_count", 0U), "llama.attention.head_count is 0");
  EXPECT_ERROR(LoadWith("llama.attention.head_count_kv", 3U), "does not divide");
  EXPECT_ERROR(LoadWith("llama.attention.key_length", 514U), "above the limit of 512");
  EXPECT_ERROR(LoadWith("llama.attention.value_length", 8U), "value_length is 8");
  EXPECT_ERROR(LoadWith("llama.attention.layer_norm_rms_epsilon", -1.0F), "above zero");
  EXPECT_ERROR(LoadWith("llama.rope.dimension_count", 34U), "even number up to 32");
  EXPECT_ERROR(LoadWith("llama.rope.scaling.type", "yarn"), "'yarn'");
  EXPECT_ERROR(LoadWith("llama.rope.freq_base", 1e-30F), "frequency");
  EXPECT_ERROR(LoadWith("llama.expert_count", 8U), "llama.expert_used_count is missing");
  EXPECT_ERROR(LoadWith("llama.block_count", "two"), "llama.block_count");
  EXPECT_ERROR(LoadWith("llama.block_count", 4000U), "lacks the tensor blk.2.attn_norm.weight");
  EXPECT_ERROR(LoadWith("llama.block_count", 1U), "does not use, first blk.1.");
  EXPECT_ERROR(LoadWith("llama.feed_forward_length", 128U), "shape [64, 256]");
  EXPECT_OK(Load());
}

TEST_F(BadInput, AnUnknownTensorIsRefused) {
  random.SetF32("blk.0.attn_sinks.weight", {2}, {0, 0});
  EXPECT_ERROR(Load(), "blk.0.attn_sinks.weight");
}

TEST_F(BadInput, TokensThatDoNotFitAreRefused) {
  const SavedModel saved(random);
  ASSERT_OK_AND_ASSIGN(const auto model, saved.Load(backend));
  EXPECT_ERROR(Context::Create(*model, RandomModel::kContext + 1), "context of 4096");
  EXPECT_ERROR(Context::Create(*model, 10, 0), "a batch has from 1");
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, 2));
  EXPECT_ERROR(context->Predict({}), "no tokens");
  EXPECT_ERROR(context->Predict(Tokens{1, 2, 3}), "3 tokens do not fit");
  EXPECT_ERROR(context->Predict(Tokens{RandomModel::kVocabulary}), "token 301");
  EXPECT_ERROR(context->Predict(Tokens{-1}), "token -1");
  EXPECT_EQ(context->position(), 0);
}

}  // namespace
}  // namespace assay
