#include <algorithm>
#include <cstring>

#include "base/random.h"
#include "gguf/reader.h"
#include "pipeline/pipeline.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

constexpr int64_t kColumns = 8192;
constexpr int64_t kRows = (int64_t{1} << 31) / kColumns + 40;
constexpr int64_t kPeriod = 7;  // No power of two is a multiple, so a wrapped index would show.

// One BF16 tensor of more than 2^31 weights, whose rows repeat.
class HugeSource final : public ModelSource {
 public:
  HugeSource() : rows_(kPeriod * info_.row_bytes()) {
    StoreWeights(weights, info_.type, rows_.data());
  }

  const Metadata& metadata() const override { return metadata_; }
  std::span<const TensorInfo> tensors() const override { return {&info_, 1}; }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t, int64_t row, std::span<std::byte> out) const override {
    ASSAY_RETURN_IF_ERROR(ValidateRows(info_, row, out.size()));
    const size_t bytes = info_.row_bytes();
    for (size_t at = 0; at < out.size(); at += bytes, ++row) {
      std::memcpy(&out[at], &rows_[row % kPeriod * bytes], bytes);
    }
    return absl::OkStatus();
  }

  const std::vector<float> weights = Random(1).Normals(kPeriod * kColumns);

 private:
  Metadata metadata_;
  TensorInfo info_ = {"huge", TensorType::kBF16, {kColumns, kRows}};
  Bytes rows_;
};

// The encoder on a few rows says what a run without a limit gives.
TEST(Pipeline, EncodesATensorOfMoreThan2To31WeightsInLittleMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(NDEBUG)
  GTEST_SKIP() << "needs an optimized build";
#endif
  const HugeSource source;
  const TempDir dir;
  const Plan plan = {.tensors = {{0, TensorType::kQ2_K}}};
  ASSERT_OK(WriteModel(source, plan, dir.Path("out.gguf"), {.max_memory = 256'000'000}));

  const Bytes expected = *EncodeWeights(
      source.weights, {TensorType::kQ2_K, Effort::kFast, TensorType::kBF16, kColumns});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(dir.Path("out.gguf")));
  const int64_t row_bytes = file->tensors()[0].row_bytes();
  Bytes found(expected.size());
  for (int64_t row = 0; row < kRows; row += kPeriod) {
    found.resize(std::min(kPeriod, kRows - row) * row_bytes);
    ASSERT_OK(file->ReadRows(0, row, found));
    ASSERT_EQ(std::memcmp(found.data(), expected.data(), found.size()), 0) << "row " << row;
  }
}

}  // namespace
}  // namespace assay
