// Tensors whose matrices are seen whole before they are encoded.

#include <atomic>
#include <cmath>

#include "base/random.h"
#include "gguf/reader.h"
#include "pipeline/pipeline.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

constexpr int64_t kRows = 150;
constexpr int64_t kWeights = 256 * kRows;  // In each expert.

// Three tensors of three experts, which differ in magnitude. It counts the bytes that are read.
class Experts final : public ModelSource {
 public:
  explicit Experts(float last_weight = 0) : weights_(Random(1).Normals(3 * kWeights)) {
    for (int64_t i = 0; i < 3 * kWeights; ++i) {
      weights_[i] = std::ldexp(weights_[i], static_cast<int>(-5 * (i / kWeights)));
    }
    weights_ = RoundTrip(weights_, {kMXFP4});
    model_.Add({"blk.0.ffn_gate_exps.weight", kMXFP4, {256, kRows, 3}},
               *EncodeWeights(weights_, {kMXFP4}));
    model_.AddF32("blk.0.ffn_up_exps.weight", {256, kRows, 3}, weights_);
    std::vector<float> down = weights_;
    if (last_weight != 0) down.back() = last_weight;
    model_.AddF32("blk.0.ffn_down_exps.weight", {256, kRows, 3}, down);
  }

  std::span<const float> Weights(int expert) const {
    return std::span(weights_).subspan(expert * kWeights, kWeights);
  }

  const Metadata& metadata() const override { return model_.metadata(); }
  std::span<const TensorInfo> tensors() const override { return model_.tensors(); }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t tensor, int64_t first, std::span<std::byte> out) const override {
    bytes_read += std::ssize(out);
    return model_.ReadRows(tensor, first, out);
  }

  mutable std::atomic<int64_t> bytes_read = 0;

 private:
  std::vector<float> weights_;
  MemorySource model_;
};

struct ExpertJob {
  ExpertJob() {
    plan.metadata.Set("general.architecture", "deepseek4");
    std::vector<float> importances(3 * 256, 1);
    for (size_t i = 0; i < importances.size(); i += 7) importances[i] = 30;
    plan.tensors = {{0, kQ2_1_MIX, std::vector(importances.begin(), importances.begin() + 256)},
                    {.source = 1, .type = kIQ2_XXS, .importances_from_weights = true},
                    {2, kQ3_1_MIX, importances}};
  }

  std::string Write(const ModelSource& from, PipelineOptions options) {
    options.replace = true;
    options.on_savings = [&](const Savings& saved) { spared = saved.resumed + saved.reused; };
    EXPECT_OK(WriteModel(from, plan, path, options));
    return Contents(path);
  }

  const Experts source;
  Plan plan;
  const TempDir dir;
  const std::string path = dir.Path("out.gguf");
  int64_t spared = 0;
};

std::vector<float> ColumnSquares(std::span<const float> weights) {
  std::vector<float> squares(256);
  for (size_t i = 0; i < weights.size(); ++i) squares[i % 256] += weights[i] * weights[i];
  return squares;
}

TEST(Study, EncodesEachExpertAsAMatrixOfItsOwn) {
  ExpertJob job;
  job.Write(job.source, {});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(job.path));
  for (size_t tensor = 0; tensor < 3; ++tensor) {
    const PlannedTensor& planned = job.plan.tensors[tensor];
    Bytes bytes;
    std::vector<MixCodebooks> codebooks;
    for (int expert = 0; expert < 3; ++expert) {
      const std::span<const float> weights = job.source.Weights(expert);
      Encoding encoding = {.target = planned.type, .importances = ColumnSquares(weights)};
      if (!planned.importances_from_weights) {
        const auto row = planned.importances.begin() + (tensor == 0 ? 0 : 256 * expert);
        encoding.importances.assign(row, row + 256);
        codebooks.push_back(FitCodebooks(weights, encoding));
      }
      const Bytes part = *EncodeWeights(weights, encoding);
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
    EXPECT_TRUE(ReadTensor(*file, tensor) == bytes) << tensor;
    EXPECT_EQ(file->tensors()[tensor].codebooks, codebooks);
  }
}

TEST(Study, ReadsTheSourceOnceIfMemoryHoldsAnExpert) {
  ExpertJob job;
  int64_t size = 0;
  for (const TensorInfo& tensor : job.source.tensors()) size += tensor.bytes();
  job.Write(job.source, {.threads = 2});
  EXPECT_EQ(job.source.bytes_read.exchange(0), size);
  job.Write(job.source, {.threads = 1, .max_memory = 100'000});
  EXPECT_GT(job.source.bytes_read, size);
  EXPECT_LE(job.source.bytes_read, 2 * size);
}

TEST(Study, ResumesAndReusesWholeExpertsWithTheirCodebooks) {
  ExpertJob job;
  const std::string fresh = job.Write(job.source, {});
  EXPECT_ERROR(WriteModel(Experts(NAN), job.plan, job.path, {.replace = true, .resume = true}),
               "row 449, column 255 is NaN");
  EXPECT_TRUE(job.Write(job.source, {.max_memory = 100'000, .resume = true}) == fresh);
  EXPECT_EQ(job.spared, 8 * kWeights);

  ASSERT_OK_AND_ASSIGN(const auto earlier, GgufReader::Open(job.dir.Write("old.gguf", fresh)));
  EXPECT_TRUE(job.Write(job.source, {.earlier = {earlier.get()}}) == fresh);
  EXPECT_EQ(job.spared, 9 * kWeights);
  job.plan.tensors[1].importances_from_weights = false;
  job.Write(Experts(9), {.earlier = {earlier.get()}});
  EXPECT_EQ(job.spared, 3 * kWeights);
}

TEST(Study, ReusesNoTensorWhoseTableWasChanged) {
  ExpertJob job;
  const std::string fresh = job.Write(job.source, {});
  std::string altered = fresh;
  altered.at(altered.find("P4MIXv1") + 60) ^= 2;
  ASSERT_OK_AND_ASSIGN(const auto earlier, GgufReader::Open(job.dir.Write("old.gguf", altered)));
  EXPECT_TRUE(job.Write(job.source, {.earlier = {earlier.get()}}) == fresh);
  EXPECT_EQ(job.spared, 6 * kWeights);
}

TEST(Study, CopiesAndRequantizesThroughTheCodebooks) {
  ExpertJob job;
  ASSERT_OK_AND_ASSIGN(const auto mixed,
                       GgufReader::Open(job.dir.Write("in.gguf", job.Write(job.source, {}))));
  job.plan.tensors = {{0, kQ2_1_MIX}, {2, kF32}};
  job.Write(*mixed, {});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(job.path));
  EXPECT_TRUE(ReadTensor(*file, 0) == ReadTensor(*mixed, 0));
  EXPECT_EQ(file->tensors()[0].codebooks, mixed->tensors()[0].codebooks);
  EXPECT_FALSE(file->metadata().Has("deepseek4.p4mix.sidecar"));
  std::vector<float> decoded(kWeights);
  for (int expert = 0; expert < 3; ++expert) {
    ASSERT_OK(file->ReadRows(1, expert * kRows, std::as_writable_bytes(std::span(decoded))));
    EXPECT_LT(RelativeError(job.source.Weights(expert), decoded), 0.2);
  }
}

using StudyOnDevice = BackendTest;

TEST_P(StudyOnDevice, GivesTheSameFileWithAnyThreadsAndMemory) {
  ExpertJob job;
  const std::string expected = job.Write(job.source, {.device = {Device::Kind::kScalar}});
  ASSERT_OK_AND_ASSIGN(const Device device, OpenDevice(GetParam().device));
  for (const auto& [threads, memory] :
       {std::pair{1, 1 << 30}, {5, 1 << 20}, {2, 250'000}, {3, 60'000}}) {
    EXPECT_TRUE(job.Write(job.source,
                          {.device = device, .threads = threads, .max_memory = memory}) == expected)
        << threads << " threads, " << memory << " bytes";
  }
}

INSTANTIATE_ON_FAST_BACKENDS(StudyOnDevice);

}  // namespace
}  // namespace assay
