#include "runtime/context.h"

#include <bit>
#include <cfenv>

#include "kernels/math/narrow.h"
#include "kernels/open_backend.h"
#include "tests/runtime/saved_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using Tokens = std::vector<int32_t>;

class Logits : public LogitsTest {};
INSTANTIATE_ON_FAST_BACKENDS(Logits);

TEST_P(Logits, AreTheSameForEveryArchitecture) {
  uint64_t seed = 0;
  for (const char* architecture : {"gpt2", "llama", "qwen2", "qwen3"}) {
    for (const int width : {100, 96, 256}) {
      SCOPED_TRACE(testing::Message() << architecture << ", width " << width);
      ExpectTheDefinition(SavedModel({architecture, {.width = width}, ++seed}), 140, {1, 6, 140});
    }
  }
}

TEST_P(Logits, AreTheSameInBatchesFromOneTo2048) {
  ExpectTheDefinition(SavedModel({"llama", {}, 1}), 2100,
                      {1, 2, 4, 5, 8, 9, 127, 128, 129, 512, 2047, 2048});
}

TEST_P(Logits, AreTheSameWithASlidingWindow) {
  RandomModel model("llama", {.width = 64}, 1);
  model.metadata.Set("llama.attention.sliding_window", uint32_t{130});
  ExpectTheDefinition(SavedModel(model), 400, {1, 77, 400});
}

TEST_P(Logits, IgnoreThreadCountAndTheCallersFloatMode) {
  const SavedModel model(RandomModel("qwen3", {}, 2));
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
  const SavedModel saved(RandomModel("qwen2", {}, 3));
  const Tokens tokens = RandomTokens(300);
  ASSERT_OK_AND_ASSIGN(const LogitBits all, saved.Logits(backend(), tokens, 300));
  const LogitBits expected(all.begin() + ptrdiff_t{250} * kRandomVocabulary, all.end());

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
  const auto last_row = std::span(all).last(kRandomVocabulary);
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
    RandomModel random("llama", {}, 4);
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

}  // namespace
}  // namespace assay
