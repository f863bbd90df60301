#include "pipeline/slabs.h"

#include <map>
#include <utility>

#include "base/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

// Shapes without data.
class ShapeSource final : public ModelSource {
 public:
  const Metadata& metadata() const override { return plan.metadata; }
  std::span<const TensorInfo> tensors() const override { return infos_; }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t, int64_t, std::span<std::byte>) const override {
    return absl::UnimplementedError("no data");
  }

  void Add(TensorType from, TensorType to, int64_t columns, int64_t rows, int64_t experts = 1) {
    plan.tensors.push_back({infos_.size(), to});
    infos_.push_back({"t", from, {columns, rows, experts}});
  }

  Plan plan;

 private:
  std::vector<TensorInfo> infos_;
};

TEST(Slabs, CoverEveryRowOnceWithinTheMemoryLimit) {
  using enum TensorType;
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    ShapeSource source;
    for (int64_t i = random.Int(0, 6); i > 0; --i) {
      constexpr TensorType kTypes[] = {kF32, kBF16, kQ8_0, kQ4_K};
      source.Add(kTypes[random.Int(0, 3)], kTypes[random.Int(0, 3)], 256 * random.Int(1, 8),
                 random.Int(0, 2) * random.Int(1, 500));
    }
    const int64_t limit = random.Int(20, 4000) * 1024;
    ASSERT_OK_AND_ASSIGN(const Slabs slabs, Slabs::Cut(source, source.plan, 1 << 17,
                                                       static_cast<int>(random.Int(1, 99)), limit));
    EXPECT_GE(slabs.threads(), 1);
    EXPECT_LE(slabs.threads() * slabs.buffers().total(), limit);
    std::vector<int64_t> covered(source.tensors().size());
    for (int64_t i = 0; i < slabs.size(); ++i) {
      ASSERT_EQ(slabs[i].first, covered[slabs[i].tensor]);
      ASSERT_GT(slabs[i].count, 0);
      covered[slabs[i].tensor] += slabs[i].count;
    }
    for (size_t t = 0; t < covered.size(); ++t) EXPECT_EQ(covered[t], source.tensors()[t].rows());
  }
}

TEST(Slabs, StayInsideSegmentsThatDependOnlyOnThePlan) {
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    ShapeSource source;
    const int64_t columns = 256 * random.Int(1, 60);
    const int64_t rows = random.Int(1, 40'000'000 / columns);
    source.Add(TensorType::kF16, TensorType::kQ8_0, 32, 5);
    source.Add(TensorType::kBF16, TensorType::kQ4_K, columns, rows, 3);
    source.plan.tensors[1].importances.resize(3 * columns, 1);
    std::map<int64_t, int64_t> lengths[2];
    for (auto& by_segment : lengths) {
      ASSERT_OK_AND_ASSIGN(const Slabs slabs, Slabs::Cut(source, source.plan,
                                                         random.Int(1 << 16, 1 << 21), 1, 1 << 30));
      int64_t next = 0;
      for (int64_t i = 1; i < slabs.size(); ++i) {
        const Slabs::Rows slab = slabs[i];
        ASSERT_EQ(slab.first, std::exchange(next, next + slab.count));
        ASSERT_EQ(slab.first / rows, slab.matrix);
        ASSERT_EQ((next - 1) / rows, slab.matrix);
        by_segment[slab.segment] += slab.count;
        if (i + 1 < slabs.size() && slabs[i + 1].segment == slab.segment) continue;
        ASSERT_EQ(by_segment[slab.segment], slab.segment_rows);
      }
      EXPECT_EQ(next, 3 * rows);
      EXPECT_EQ(std::ssize(by_segment), slabs.FirstSegment(2) - 1);
    }
    EXPECT_EQ(lengths[0], lengths[1]);
  }
}

TEST(Slabs, NeedNoMoreMemoryForAHugeTensor) {
  ShapeSource source;
  source.Add(TensorType::kBF16, TensorType::kQ4_K, 4096, int64_t{1} << 33);
  ASSERT_OK_AND_ASSIGN(const Slabs slabs, Slabs::Cut(source, source.plan, 1 << 17, 8, 1 << 30));
  EXPECT_LT(slabs.buffers().total(), 1 << 20);
  const Slabs::Rows last = slabs[slabs.size() - 1];
  EXPECT_EQ(last.first + last.count, int64_t{1} << 33);
}

TEST(Slabs, SayWhatOneRowNeeds) {
  ShapeSource source;
  source.Add(TensorType::kF32, TensorType::kF32, 1 << 20, 2);
  EXPECT_ERROR(Slabs::Cut(source, source.plan, 1 << 17, 4, 1 << 20), "need 8.00 MiB");
}

}  // namespace
}  // namespace assay
