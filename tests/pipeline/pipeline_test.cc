#include "pipeline/pipeline.h"

#include <cmath>

#include "base/random.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

// A tensor for each route, and an empty one.
struct Job {
  Job() {
    Random random(1);
    source.AddF32("encoded", {768, 100, 2}, weights);
    source.Add({"transcoded", kQ8_0, {768, 200}}, *EncodeWeights(weights, {kQ8_0}));
    source.Add({"copied", kI32, {7, 900}}, random.Bytes(7 * 900 * 4));
    source.AddF32("empty", {32, 0}, {});
    source.AddF32("narrowed", {5, 3}, random.Normals(15));
    std::vector<float> importances(768, 1);
    importances[700] = 50;
    plan.tensors = {{4, kF16}, {0, kQ4_K, importances}, {1, kQ5_0}, {2, kI32}, {3, kQ8_0}};
    plan.metadata.Set("general.name", "test");
  }

  std::string Write(PipelineOptions options) const {
    options.replace = true;
    EXPECT_OK(WriteModel(source, plan, path, options));
    return Contents(path);
  }

  const std::vector<float> weights = Random(2).Normals(768 * 200);
  MemorySource source;
  Plan plan;
  TempDir dir;
  const std::string path = dir.Path("out.gguf");
};

TEST(Pipeline, WritesWhatTheEncodersGiveForWholeTensors) {
  const Job job;
  job.Write({});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(job.path));
  EXPECT_EQ(*file->metadata().GetString("general.name"), "test");
  ASSERT_EQ(file->tensors().size(), 5);
  EXPECT_EQ(file->tensors()[0].name, "narrowed");
  const Encoding weighted = {kQ4_K, Effort::kFast, kF32, 768, job.plan.tensors[1].importances};
  EXPECT_TRUE(ReadTensor(*file, 1) == *EncodeWeights(job.weights, weighted));
  EXPECT_TRUE(ReadTensor(*file, 2) == *EncodeWeights(RoundTrip(job.weights, {kQ8_0}), {kQ5_0}));
  EXPECT_TRUE(ReadTensor(*file, 3) == ReadTensor(job.source, 2));
}

TEST(Pipeline, GivesEachExpertItsOwnImportances) {
  Job job;
  std::vector<float>& importances = job.plan.tensors[1].importances;
  importances.resize(2 * 768, 1);
  for (int i = 768; i < 2 * 768; i += 5) importances[i] = 90;
  Bytes expected;
  for (const int expert : {0, 1}) {
    const auto row = importances.begin() + 768 * expert;
    const Bytes bytes = *EncodeWeights(std::span(job.weights).subspan(76800 * expert, 76800),
                                       {kQ4_K, Effort::kFast, kF32, 768, {row, row + 768}});
    expected.insert(expected.end(), bytes.begin(), bytes.end());
  }
  for (const int64_t memory : {1 << 30, 300'000}) {
    job.Write({.max_memory = memory});
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(job.path));
    EXPECT_TRUE(ReadTensor(*file, 1) == expected);
  }
}

class PipelineOnDevice : public BackendTest {};

TEST_P(PipelineOnDevice, GivesTheSameFileForAnyThreadsAndMemory) {
  const Job job;
  const std::string expected = job.Write({.device = {Device::Kind::kScalar}, .threads = 1});
  ASSERT_OK_AND_ASSIGN(const Device device, OpenDevice(GetParam().device));
  for (const auto& [threads, memory] : {std::pair{1, 1 << 30}, {3, 300'000}, {64, 100'000}}) {
    EXPECT_TRUE(job.Write({.device = device, .threads = threads, .max_memory = memory}) == expected)
        << threads << " threads";
  }
}

INSTANTIATE_ON_FAST_BACKENDS(PipelineOnDevice);

TEST(Pipeline, NamesTheEarliestBadWeightAndKeepsTheOldFile) {
  Job job;
  const std::string before = job.Write({});
  std::vector<float> weights(256 * 400, NAN);
  std::fill_n(weights.begin(), 256 * 301 + 9, 1);
  job.source.AddF32("late", {256, 400}, weights);
  for (const TensorType type : {kF32, kQ2_K}) {
    job.plan.tensors.resize(5);
    job.plan.tensors.push_back({5, type});
    EXPECT_ERROR(WriteModel(job.source, job.plan, job.path,
                            {.threads = 4, .max_memory = 200'000, .replace = true}),
                 "tensor late: the weight in row 301, column 9 is NaN");
  }
  EXPECT_TRUE(Contents(job.path) == before);
  EXPECT_THAT(job.dir.List(), testing::ElementsAre("out.gguf"));
}

TEST(Pipeline, RefusesToCopyABlockWithANaNScale) {
  Job job;
  job.source.Add({"damaged", kQ8_0, {32, 1}}, Bytes(34, std::byte{0xff}));
  job.plan.tensors = {{5, kQ8_0}};
  EXPECT_ERROR(WriteModel(job.source, job.plan, job.path, {}), "tensor damaged: a Q8_0 block");
}

TEST(Pipeline, ChecksThePlanBeforeItWrites) {
  Job job;
  const auto write = [&](const PlannedTensor& tensor) {
    job.plan.tensors = {tensor};
    return WriteModel(job.source, job.plan, job.path, {});
  };
  EXPECT_ERROR(write({4, kQ8_0}), "tensor narrowed: rows of 5 do not divide");
  EXPECT_ERROR(write({0, kIQ1_S}), "IQ1_S cannot be encoded");
  EXPECT_ERROR(write({0, kQ4_K, {1, 2}}), "2 importances for 768 columns");
  EXPECT_ERROR(write({0, kQ4_K, std::vector(768, -1.0F)}), "importance of -1");
  EXPECT_ERROR(write({9, kF32}), "tensor 9");
  EXPECT_THAT(job.dir.List(), testing::IsEmpty());
}

TEST(Pipeline, StaysOnTheCpuForASmallPlan) {
  const Job job;
  ASSERT_OK_AND_ASSIGN(const Device device, OpenDeviceForPlan("auto", job.source, job.plan, {}));
  EXPECT_EQ(device.kind, Device::Kind::kCpu);
  EXPECT_FALSE(OpenDeviceForPlan("cuda:99", job.source, job.plan, {}).ok());
}

}  // namespace
}  // namespace assay
