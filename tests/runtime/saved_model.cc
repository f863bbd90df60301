#include "tests/runtime/saved_model.h"

#include <algorithm>
#include <bit>

#include "tests/support/status_matchers.h"

namespace assay {

std::vector<int32_t> RandomTokens(int count, uint64_t seed) {
  Random random(seed);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random.Int(0, kRandomVocabulary - 1));
  return tokens;
}

absl::StatusOr<LogitBits> LogitsOf(Context& context, std::span<const int32_t> tokens,
                                   size_t first_wanted) {
  LogitBits bits;
  ASSAY_RETURN_IF_ERROR(context.Evaluate(
      tokens, first_wanted, [&](size_t first, std::span<const float> logits, auto likeliest) {
        EXPECT_EQ((first - first_wanted) * (logits.size() / likeliest.size()), bits.size());
        std::ranges::transform(logits, std::back_inserter(bits), std::bit_cast<uint32_t, float>);
        return absl::OkStatus();
      }));
  return bits;
}

absl::StatusOr<LogitBits> LogitsOf(const Model& model, std::span<const int32_t> tokens, int batch,
                                   size_t first_wanted) {
  ASSAY_ASSIGN_OR_RETURN(const auto context,
                         Context::Create(model, std::ssize(tokens), batch, /*rewind=*/0));
  return LogitsOf(*context, tokens, first_wanted);
}

SavedModel::SavedModel(const RandomModel& model, const ModelOptions& options) : options_(options) {
  EXPECT_OK(model.Save(folder_.Path("model.gguf")));
  file_ = GgufReader::Open(folder_.Path("model.gguf")).value();
}

absl::StatusOr<std::unique_ptr<Model>> SavedModel::Load(Backend& backend) const {
  return Model::Load(*file_, backend, options_);
}

absl::StatusOr<LogitBits> SavedModel::Logits(Backend& backend, std::span<const int32_t> tokens,
                                             int batch, size_t first_wanted) const {
  ASSAY_ASSIGN_OR_RETURN(const auto model, Load(backend));
  return LogitsOf(*model, tokens, batch, first_wanted);
}

void LogitsTest::ExpectTheDefinition(const SavedModel& model, int count,
                                     const std::vector<int>& batches) {
  const std::vector<int32_t> tokens = RandomTokens(count);
  ASSERT_OK_AND_ASSIGN(const LogitBits expected, model.Logits(definition(), tokens, count));
  for (const int batch : batches) {
    ASSERT_OK_AND_ASSIGN(const LogitBits actual, model.Logits(backend(), tokens, batch));
    const ptrdiff_t same = std::ranges::mismatch(actual, expected).in2 - expected.begin();
    EXPECT_EQ(same * count / std::ssize(expected), count) << "positions agree at batch " << batch;
  }
}

}  // namespace assay
