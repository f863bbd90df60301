// Models with experts, windows and compressed rows give the scalar back end's bits.

#include "kernels/open_backend.h"
#include "tests/runtime/saved_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

constexpr const char* kKinds[] = {"mixtral", "qwen3moe", "deepseek4", "gemma4"};
constexpr RandomSizes kNarrow = {.width = 64, .hidden = 32};
constexpr ModelOptions kSimulated = {.simulate_low_precision = true};

class AnyTypes : public LogitsTest {};
INSTANTIATE_ON_FAST_BACKENDS(AnyTypes);

TEST_P(AnyTypes, GiveTheSameLogits) {
  uint64_t seed = GetParam().simd_target;
  for (const char* kind : kKinds) {
    for (const int width : {100, 128, 256}) {
      SCOPED_TRACE(testing::Message() << kind << ", width " << width << ", seed " << ++seed);
      ExpectTheDefinition(SavedModel({kind, {.width = width, .hidden = width}, seed}), 45,
                          {1, 4, 45});
    }
  }
}

// The tests of operations cover each instruction set, so the rest take only the best.
std::vector<BackendChoice> CpuAndGpu() { return {{"cpu", "cpu"}, {"cuda", "cuda"}}; }

class Architectures : public LogitsTest {};
INSTANTIATE_TEST_SUITE_P(, Architectures, testing::ValuesIn(CpuAndGpu()),
                         testing::PrintToStringParamName());

TEST_P(Architectures, RouteToAnyNumberOfExperts) {
  for (const auto& [experts, slots] : {std::pair(1, 1), {2, 2}, {5, 1}, {33, 33}, {300, 10}}) {
    for (const char* kind : {"qwen3moe", "deepseek4"}) {
      SCOPED_TRACE(testing::Message() << kind << ", " << slots << " of " << experts);
      const RandomSizes sizes = {.width = 64, .hidden = 32, .experts = experts, .slots = slots};
      ExpectTheDefinition(SavedModel({kind, sizes, 1}), 40, {1, 7, 40});
    }
  }
}

TEST_P(Architectures, RunExpertsOfTypes105And106) {
  RandomModel model("deepseek4", {.routed_type = TensorType::kQ2_1_MIX}, 1);
  for (const auto& [name, tensor] : RandomModel("deepseek4", {}, 2).tensors) {
    if (tensor.info.type == TensorType::kQ3_1_MIX) model.tensors[name] = tensor;
  }
  ASSERT_TRUE(std::ranges::any_of(model.tensors, [](const auto& named) {
    return named.second.info.type == TensorType::kQ3_1_MIX;
  }));
  ExpectTheDefinition(SavedModel(model), 70, {1, 3, 70});
}

TEST_P(Architectures, AgreeAcrossWindowsCompressionAndTopKWhileRingsWrap) {
  for (const char* kind : {"deepseek4", "gemma4"}) {
    SCOPED_TRACE(kind);
    ExpectTheDefinition(SavedModel({kind, kNarrow, 1}), 600, {1, 2, 5, 9, 24, 129});
  }
}

TEST_P(Architectures, AgreeAtTheHeadSizesOfTheRealModels) {
  RandomSizes sizes = {.width = 64, .hidden = 32, .window = 128, .top_k = 64, .long_ratio = 128};
  sizes.head_size = 512;
  ExpectTheDefinition(SavedModel({"deepseek4", sizes, 2}, kSimulated), 300, {1, 127, 300});
  sizes.head_size = 256;
  ExpectTheDefinition(SavedModel({"gemma4", sizes, 2}), 300, {1, 127, 300});
}

TEST_P(Architectures, SimulateLowPrecisionAlikeAndOnlyWhenAsked) {
  const RandomModel model("deepseek4", kNarrow, 3);
  const SavedModel simulated(model, kSimulated);
  ExpectTheDefinition(simulated, 200, {1, 13, 200});
  const std::vector<int32_t> tokens = RandomTokens(4);
  EXPECT_NE(simulated.Logits(backend(), tokens, 4).value(),
            SavedModel(model).Logits(backend(), tokens, 4).value());
}

TEST_P(Architectures, GoOnFromShortAndLongRewinds) {
  constexpr int kCapacity = 700;
  constexpr int kRewind = 16;
  constexpr int kDetours[] = {1, 3, kRewind, 7, 10, kRewind + 1, 2, 11, 300};
  const std::vector<int32_t> tokens = RandomTokens(kCapacity);
  for (const char* kind : {"qwen3moe", "deepseek4", "gemma4"}) {
    const SavedModel saved({kind, kNarrow, 4});
    ASSERT_OK_AND_ASSIGN(const LogitBits all, saved.Logits(backend(), tokens, kCapacity));
    ASSERT_OK_AND_ASSIGN(const auto model, saved.Load(backend()));
    ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, kCapacity, 10, kRewind));
    Random random(1);
    for (int turn = 1; context->position() < kCapacity - 300; ++turn) {
      const int from = context->position();
      const int detour = kDetours[turn % std::size(kDetours)];
      ASSERT_OK(context->Predict(RandomTokens(detour, turn)));
      context->Rewind(from);

      const ptrdiff_t count = random.Int(1, 30);
      const ptrdiff_t first = random.Int(0, count - 1);
      ASSERT_OK_AND_ASSIGN(const LogitBits actual,
                           LogitsOf(*context, std::span(tokens).subspan(from, count), first));
      ASSERT_TRUE(std::ranges::equal(
          actual, std::span(all).subspan((from + first) * kRandomVocabulary, actual.size())))
          << kind << ", at " << from << " after " << detour << " tokens";
    }
  }
}

TEST_P(Architectures, RunNothingAgainAfterAShortRewind) {
  const SavedModel saved({"deepseek4", kNarrow, 5});
  ASSERT_OK_AND_ASSIGN(const auto model, saved.Load(backend()));
  const auto bytes_after = [&](int steps_back) {
    const auto context = Context::Create(*model, 101, 10, /*rewind=*/16).value();
    EXPECT_OK(context->Predict(RandomTokens(100)));
    context->Rewind(100 - steps_back);
    const size_t before = backend().moved_bytes();
    EXPECT_OK(context->Predict(RandomTokens(1)));
    return backend().moved_bytes() - before;
  };
  EXPECT_EQ(bytes_after(16), bytes_after(0));
  EXPECT_GT(bytes_after(17), bytes_after(0) + 83 * sizeof(int32_t));
}

TEST_P(Architectures, NameTheLayerWhoseExpertsAreNotFinite) {
  for (const char* kind : {"mixtral", "deepseek4"}) {
    for (const char* name : {"ffn_gate_inp", "ffn_up_exps", "ffn_down_exps"}) {
      RandomModel random(kind, kNarrow, 6);
      const TensorInfo info = random.tensors.at(absl::StrCat("blk.1.", name, ".weight")).info;
      random.SetF32(info.name, info.shape, std::vector(info.elements(), NAN));
      for (const int batch : {1, 20}) {
        EXPECT_ERROR(SavedModel(random).Logits(backend(), RandomTokens(20), batch),
                     "the feed-forward block of layer 1")
            << kind << " " << name;
      }
    }
  }
}

TEST_P(Architectures, MoveTheSameBytesPerTokenWhateverTheSizeOfThePerLayerTable) {
  const auto bytes_for = [&](int vocabulary, int layer_width, int count) {
    const RandomSizes sizes = {
        .width = 64, .hidden = 32, .vocabulary = vocabulary, .layer_width = layer_width};
    const SavedModel saved({"gemma4", sizes, 7});
    EXPECT_EQ(saved.file().tensors()[*saved.file().FindTensor("per_layer_token_embd.weight")].type,
              TensorType::kQ5_K);
    const auto model = saved.Load(backend()).value();
    const auto context = Context::Create(*model, count).value();
    const size_t before = backend().moved_bytes();
    EXPECT_OK(context->Predict(RandomTokens(count)));
    return backend().moved_bytes() - before;
  };
  for (const int count : {1, 50}) {
    // Two positions and the ids go in. The fault and an id come out.
    const size_t expected = (2 + count + 2) * sizeof(int32_t);
    EXPECT_EQ(bytes_for(kRandomVocabulary, 64, count), expected);
    EXPECT_EQ(bytes_for(16 * kRandomVocabulary, 256, count), expected);
  }
}

// Engines have hung or crashed on these shapes.
class Q4KExperts : public LogitsTest {
 protected:
  const SavedModel model_{
      {"deepseek4",
       {.context = 32768, .experts = 16, .slots = 6, .routed_type = TensorType::kQ4_K, .top_k = 64},
       1}};
};
INSTANTIATE_TEST_SUITE_P(, Q4KExperts, testing::ValuesIn(CpuAndGpu()),
                         testing::PrintToStringParamName());

TEST_P(Q4KExperts, RunInBatchesOfAnySize) {
  ExpectTheDefinition(model_, 65, {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 64, 65});
}

TEST_P(Q4KExperts, RunAPrefillOf2048Tokens) { ExpectTheDefinition(model_, 2048, {2048}); }

TEST_P(Q4KExperts, RunIn32768TokensOfContext) {
  if (GetParam().device != "cuda") GTEST_SKIP() << "takes too long without a GPU";
  constexpr int kDecoded = 8;
  const std::vector<int32_t> tokens = RandomTokens(32768);
  const size_t prompt = tokens.size() - kDecoded;
  ThreadPool pool(0);
  const auto cpu = OpenBackend({Device::Kind::kCpu}, pool).value();
  ASSERT_OK_AND_ASSIGN(const LogitBits expected, model_.Logits(*cpu, tokens, 1000, prompt - 100));

  ASSERT_OK_AND_ASSIGN(const auto model, model_.Load(backend()));
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, std::ssize(tokens)));
  ASSERT_OK_AND_ASSIGN(LogitBits actual,
                       LogitsOf(*context, std::span(tokens).first(prompt), prompt - 100));
  for (const int32_t& token : std::span(tokens).last(kDecoded)) {
    ASSERT_OK_AND_ASSIGN(const LogitBits row, LogitsOf(*context, {&token, 1}));
    actual.insert(actual.end(), row.begin(), row.end());
  }
  EXPECT_TRUE(actual == expected);
}

}  // namespace
}  // namespace assay
