// Reusing an earlier output and resuming an interrupted run.

#include <filesystem>

#include "base/random.h"
#include "gguf/reader.h"
#include "pipeline/journal.h"
#include "pipeline/pipeline.h"
#include "pipeline/receipts.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

constexpr int64_t kExpert = 256 * 41;  // Weights in each matrix.

// Two plain tensors, two experts and a norm. Reads fail from a chosen point on.
class FragileSource final : public ModelSource {
 public:
  explicit FragileSource(float last_of_b = 0) {
    Random random(1);
    std::vector<float> b = random.Normals(kExpert);
    b.back() = last_of_b;
    model_.AddF32("a", {256, 41}, random.Normals(kExpert));
    model_.AddF32("b", {256, 41}, b);
    model_.AddF32("experts", {256, 41, 2}, random.Normals(2 * kExpert));
    model_.AddF32("norm", {5}, random.Normals(5));
  }

  const Metadata& metadata() const override { return model_.metadata(); }
  std::span<const TensorInfo> tensors() const override { return model_.tensors(); }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t tensor, int64_t first, std::span<std::byte> out) const override {
    const int64_t end = first + std::ssize(out) / tensors()[tensor].row_bytes();
    if (std::pair(tensor, end) > fails_after) return InvalidInput("the disk is gone");
    return model_.ReadRows(tensor, first, out);
  }

  std::pair<size_t, int64_t> fails_after = {99, 0};  // A tensor, and a count of its rows.

 private:
  MemorySource model_;
};

class Rerun : public testing::Test {
 protected:
  Rerun() {
    plan_.tensors = {{0, kQ4_K}, {1, kQ6_K}, {2, kQ3_K, std::vector<float>(512, 1)}, {3, kF32}};
  }

  // Checks that the bytes are a fresh run's, and gives the matrices that needed no encoding.
  int64_t Spared(const ModelSource& source, PipelineOptions options) const {
    const TempDir fresh;
    EXPECT_OK(WriteModel(source, plan_, fresh.Path("out.gguf"), {.effort = options.effort}));
    int64_t spared = -1;
    options.on_savings = [&](const Savings& savings) { spared = savings.resumed + savings.reused; };
    options.replace = true;
    EXPECT_OK(WriteModel(source, plan_, out_, options));
    EXPECT_EQ(dir_.List(), fresh.List());
    for (const std::string& name : fresh.List()) {
      EXPECT_TRUE(Contents(dir_.Path(name)) == Contents(fresh.Path(name))) << name;
    }
    EXPECT_EQ(spared % kExpert, 0);
    return spared / kExpert;
  }

  // From out_, which it replaces.
  int64_t Reused(const ModelSource& source, PipelineOptions options = {}) const {
    const auto earlier = GgufReader::Open(out_);
    options.earlier = {earlier->get()};
    return Spared(source, options);
  }

  // Leaves a, b and the first expert finished.
  void Interrupt() const {
    FragileSource source;
    source.fails_after = {2, 70};
    EXPECT_ERROR(
        WriteModel(source, plan_, out_, {.max_memory = 60'000, .replace = true, .resume = true}),
        "the disk is gone; the work so far is in " + dir_.Path("out.unfinished"));
  }

  void FlipByte(const std::string& name, size_t offset) const {
    std::string bytes = Contents(dir_.Path(name));
    bytes.at(offset) ^= 1;
    dir_.Write(name, bytes);
  }

  const TempDir dir_;
  const std::string out_ = dir_.Path("out.gguf");
  const FragileSource source_;
  Plan plan_;
};

TEST_F(Rerun, ReusesJustTheTensorsThatWouldNotChange) {
  ASSERT_EQ(Spared(source_, {}), 0);
  EXPECT_EQ(Reused(source_, {.threads = 3, .max_memory = 100'000}), 4);
  plan_.tensors[0].type = kQ5_K;
  EXPECT_EQ(Reused(source_), 3);
  plan_.tensors[2].importances[300] = 2;
  EXPECT_EQ(Reused(source_), 2);
  std::swap(plan_.tensors[0], plan_.tensors[2]);
  EXPECT_EQ(Reused(source_), 4);
  EXPECT_EQ(Reused(FragileSource(0.5F)), 3);
  EXPECT_EQ(Reused(source_, {.effort = Effort::kBalanced}), 0);
}

TEST_F(Rerun, ReusesNothingThatWasDamagedOrHasNoReceipt) {
  ASSERT_EQ(Spared(source_, {}), 0);
  FlipByte("out.gguf", (*GgufReader::Open(out_))->location(1).offset + 5000);
  EXPECT_EQ(Reused(source_), 3);
  FlipByte("out.gguf", Contents(out_).find(kReceiptsKey));
  EXPECT_EQ(Reused(source_), 0);
}

TEST_F(Rerun, ResumesWithOtherThreadsAndMemory) {
  dir_.Write("out.gguf", "earlier");
  Interrupt();
  EXPECT_EQ(Contents(out_), "earlier");
  EXPECT_FALSE(GgufReader::Open(dir_.Path("out.unfinished/assay-data-1")).ok());
  EXPECT_EQ(Spared(source_, {.threads = 3, .resume = true}), 3);
}

TEST_F(Rerun, ResumesASplitSet) {
  plan_.part_tensors = {0, 1, 3};
  Interrupt();
  EXPECT_THAT(dir_.List(), testing::ElementsAre("out.unfinished"));
  EXPECT_EQ(Spared(source_, {.resume = true}), 3);
}

TEST_F(Rerun, ResumesNothingThatIsStale) {
  Interrupt();
  EXPECT_EQ(Spared(FragileSource(0.5F), {.resume = true}), 2);
  Interrupt();
  EXPECT_EQ(Spared(source_, {.effort = Effort::kBalanced, .resume = true}), 0);
  Interrupt();
  plan_.tensors[2].importances[0] = 2;
  EXPECT_EQ(Spared(source_, {.resume = true}), 2);
  Interrupt();
  plan_.tensors[1].type = kQ2_K;  // Old bytes now lie in the padding.
  EXPECT_EQ(Spared(source_, {.resume = true}), 1);
}

// After a power cut, any part of either file may be missing or hold anything.
TEST_F(Rerun, SurvivesTornWrites) {
  Random random(2);
  int64_t spared = 0;
  for (int trial = 0; trial < 40; ++trial) {
    Interrupt();
    const std::string name =
        trial % 2 ? "out.unfinished/assay-journal" : "out.unfinished/assay-data-1";
    std::string bytes = Contents(dir_.Path(name));
    const int64_t first = random.Int(0, std::ssize(bytes) - 1);
    const int64_t count = random.Int(1, std::ssize(bytes) / 3);
    bytes.replace(first, count, count, trial % 3 == 0 ? '\0' : 'x');
    if (trial % 5 == 0) bytes.resize(first);
    dir_.Write(name, bytes);
    spared += Spared(source_, {.resume = true});
  }
  EXPECT_GT(spared, 20);
  EXPECT_LT(spared, 3 * 40);
}

TEST_F(Rerun, ResumesAndReusesTogether) {
  ASSERT_EQ(Spared(source_, {}), 0);
  Interrupt();
  EXPECT_EQ(Reused(source_, {.resume = true}), 4);
}

TEST_F(Rerun, RefusesWorkThatAnotherRunHolds) {
  Interrupt();
  ASSERT_OK_AND_ASSIGN(auto other, Journal::Open(out_, 1, {}));
  EXPECT_ERROR(WriteModel(source_, plan_, out_, {.resume = true}), "another run is writing");
  other.reset();
  EXPECT_EQ(Spared(source_, {.resume = true}), 3);
}

TEST_F(Rerun, LeavesNoFolderWithoutWorkAndRemovesOnlyItsOwnFiles) {
  dir_.Write("out.gguf", "earlier");
  EXPECT_ERROR(WriteModel(source_, plan_, out_, {.resume = true}), "--force");
  EXPECT_THAT(dir_.List(), testing::ElementsAre("out.gguf"));
  const std::string notes = dir_.Write("out.unfinished/notes", "mine");
  EXPECT_OK(WriteModel(source_, plan_, out_, {.replace = true, .resume = true}));
  EXPECT_EQ(Contents(notes), "mine");
}

}  // namespace
}  // namespace assay
