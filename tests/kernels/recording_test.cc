// Recorded operations on one token give the bits of the scalar definition, whatever they read and
// write of one another. A GPU runs several of them as one kernel.

#include <functional>

#include "kernels/cases/operands.h"
#include "kernels/cases/random_weights.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

constexpr int kRows = 4;

// Operations between a few rows, so that they often meet.
class Program {
 public:
  Program(Backend& backend, int width, uint64_t seed)
      : backend_(backend), operands_(backend), random_(seed), width_(width) {
    rows_ = operands_.Copy(random_.Normals(size_t{kRows} * width));
    for (int i = 0; i < 24; ++i) {
      const int from = Pick(kRows);
      const int to = (from + 1 + Pick(kRows - 1)) % kRows;
      Pick(4) == 0 ? AddNorm(from, to) : AddProduct(from, to);
    }
  }

  OpResult Run() {
    const std::function<void()> replay = backend_.Record([&] {
      for (const auto& operation : operations_) operation();
    });
    for (int turn = 0; turn < 3; ++turn) replay();
    return operands_.Result(operands_.Read(rows_, size_t{kRows} * width_));
  }

 private:
  int Pick(int count) { return static_cast<int>(random_.Int(0, count - 1)); }
  float* Row(int row) const { return rows_ + ptrdiff_t{row} * width_; }

  // The norm keeps the values from growing.
  ProjectionInput Input(int row) {
    const NormKind kind = Pick(4) == 0 ? NormKind::kLayer : NormKind::kRms;
    return {Row(row), 1, width_, operands_.Copy(HostNorm::Make(kind, width_, random_)),
            operands_.fault()};
  }

  void AddNorm(int from, int to) {
    NormalizeOp op = {.input = Input(from), .out = Row(to)};
    op.combine = Combine(Pick(2));
    operations_.emplace_back([this, op] { backend_.Normalize(op); });
  }

  // Some fill their row in two parts, and some only one of those.
  void AddProduct(int from, int to) {
    const ProjectionInput input = Input(from);
    const int cut = Pick(3) == 0 ? 1 + Pick(width_ - 1) : width_;
    std::vector<Projection> parts = {Part(Row(to), cut)};
    if (cut < width_ && Pick(2) == 0) parts.push_back(Part(Row(to) + cut, width_ - cut));
    operations_.emplace_back([this, input, parts] { backend_.Project(input, parts); });
  }

  Projection Part(float* out, int rows) {
    constexpr TensorType kTypes[] = {TensorType::kF32, TensorType::kQ8_0, TensorType::kQ4_K};
    const TensorType type = width_ % 256 == 0 ? kTypes[Pick(3)] : TensorType::kF16;
    weights_.push_back(RandomWeights(type, int64_t{rows} * width_, 0.03F, random_));
    const Matrix matrix = operands_.Load({type, rows, width_, weights_.back().data()}, true);
    return {.matrix = matrix, .combine = Combine(Pick(2)), .out = out, .out_stride = width_};
  }

  Backend& backend_;
  std::vector<std::vector<std::byte>> weights_;
  Operands operands_;
  Random random_;
  int width_;
  float* rows_ = nullptr;
  std::vector<std::function<void()>> operations_;
};

class Recording : public AgreementTest {};
INSTANTIATE_TEST_SUITE_P(, Recording,
                         testing::Values(BackendChoice{"cpu", "cpu"},
                                         BackendChoice{"cuda", "cuda"}),
                         testing::PrintToStringParamName());

TEST_P(Recording, OfAnyOperationsOnOneTokenGivesTheirBits) {
  for (int seed = 0; seed < (on_gpu() ? 60 : 4); ++seed) {
    const int width = seed % 20 == 19 ? 1280 : std::array{256, 44, 256, 120}[seed % 4];
    const OpResult expected = Program(definition(), width, seed).Run();
    ASSERT_EQ(expected.fault, Fault::kNone);
    ASSERT_TRUE(SameBits(Program(backend(), width, seed).Run(), expected)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace assay
