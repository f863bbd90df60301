// The ways in which the CPU back end cuts up its work and its memory.

#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <cfenv>

#include "kernels/blocks/block_types.h"
#include "kernels/cases/latent_cases.h"
#include "kernels/cpu/weight_arena.h"
#include "kernels/scalar/scalar_backend.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

class CpuThreads : public testing::Test {
 protected:
  // The thread count decides the size of tasks, and whether attention splits by stretch.
  template <typename Run>
  void ExpectOnAnyThreads(const OpResult& expected, Run run) {
    for (const int threads : {1, 2, 13}) {
      ThreadPool pool(threads);
      EXPECT_TRUE(SameBits(run(*cpu::NewBackend(pool)), expected)) << threads << " threads";
    }
  }

  template <typename Case>
  void ExpectAgreement(const Case& op) {
    ExpectOnAnyThreads(op.Run(definition), [&](Backend& backend) { return op.Run(backend); });
  }

  template <typename Case>
  void ExpectAgreement(const Case& op, const std::vector<int>& batches) {
    ExpectOnAnyThreads(op.Run(definition, {op.shape.tokens}),
                       [&](Backend& backend) { return op.Run(backend, batches); });
  }

  void ExpectAgreement(const AttentionShape& shape, const std::vector<int>& batches) {
    ExpectAgreement(AttentionCase(shape, random), batches);
  }

  Random random{1};
  ThreadPool definition_pool{0};
  scalar::ScalarBackend definition{definition_pool};
};

TEST_F(CpuThreads, ProjectMoreTokensThanATaskOrABatchHolds) {
  for (const int tokens : {256, 257, 512, 513, 1030}) {
    SCOPED_TRACE(tokens);
    ProjectionCase op(tokens, 256, NormKind::kRms, random);
    op.Add(TensorType::kQ4_K, 70, random).activation = Activation::kSilu;
    op.Add(TensorType::kQ5_0, 70, random, Combine::kMultiply);
    op.Add(TensorType::kBF16, 3, random, Combine::kAdd);
    ExpectAgreement(op);
  }
}

TEST_F(CpuThreads, ProjectMoreRoutesThanATaskOrABatchHolds) {
  for (const auto& [tokens, members] : {std::pair(1, 2), {513, 2}, {1030, 3}}) {
    for (const int kind : {0, 1, 2}) {
      SCOPED_TRACE(testing::Message() << tokens << " tokens, kind " << kind);
      HostRoutes routes = {members, 2, {}, kind > 0};
      for (int i = 0; kind < 2 && i < 2 * tokens; ++i) {
        routes.ids.push_back(static_cast<int32_t>(std::max<int64_t>(random.Int(-5, members), 0)));
      }
      ProjectionCase op(tokens, 64, NormKind::kRms, random, routes, 128);
      op.Add(TensorType::kQ2_1_MIX, 70, random).activation = Activation::kSilu;
      op.Add(TensorType::kF16, 70, random, Combine::kMultiply);
      ExpectAgreement(op);
    }
  }
}

TEST_F(CpuThreads, ProjectAtTheEdgesOfPanelsAndSlices) {
  for (const TensorType type : {TensorType::kF16, TensorType::kQ5_1}) {
    const int block = FormOf(type).block_size;
    for (const int columns : {block, 64, 256 - block, 256 + block, 576}) {
      for (const int tokens : {1, 3, 6}) {
        SCOPED_TRACE(testing::Message() << TypeName(type) << ", " << tokens << " x " << columns);
        ProjectionCase op(tokens, columns, NormKind::kLayer, random);
        for (const int rows : {1, 16, 17, 63, 64, 65}) op.Add(type, rows, random);
        ExpectAgreement(op);
      }
    }
  }
}

TEST_F(CpuThreads, ScratchOfOneProductDoesNotReachTheNext) {
  ThreadPool pool(2);
  const auto backend = cpu::NewBackend(pool);
  for (const TensorType type : {TensorType::kF32, TensorType::kQ8_0}) {
    ProjectionCase poisoned(9, 512, NormKind::kNone, random);
    std::ranges::fill(poisoned.input, __builtin_nanf(""));
    poisoned.Add(type, 70, random);
    poisoned.Run(*backend);
    ProjectionCase op(6, 288, NormKind::kNone, random);
    op.Add(type, 70, random);
    EXPECT_TRUE(SameBits(op.Run(*backend), op.Run(definition))) << TypeName(type);
  }
}

TEST_F(CpuThreads, IgnoreTheCallersRoundingMode) {
  ProjectionCase op(1, 256, NormKind::kRms, random);
  op.Add(TensorType::kQ4_K, 200, random).activation = Activation::kGelu;
  ExpectOnAnyThreads(op.Run(definition), [&](Backend& backend) {
    std::fesetround(FE_UPWARD);
    OpResult result = op.Run(backend);
    std::fesetround(FE_TONEAREST);
    return result;
  });
}

TEST_F(CpuThreads, AttendWithMoreHeadsToAGroupThanABlockHolds) {
  ExpectAgreement({.tokens = 40, .heads = 71, .head_size = 16, .rope_dimensions = 16}, {1, 1, 7});
}

TEST_F(CpuThreads, AttendWithHeadsThatFillNoWholeWord) {
  for (const int head_size : {1, 7, 50, 255}) {
    SCOPED_TRACE(head_size);
    ExpectAgreement({.tokens = 140,
                     .heads = 2,
                     .head_size = head_size,
                     .rope_dimensions = head_size / 2 * 2,
                     .head_norms = true,
                     .fine_values = head_size > 7},
                    {1, 30});
  }
}

// The blocks of one batch then start and end in different stretches.
TEST_F(CpuThreads, AttendWhileAWindowLeavesAStretch) {
  ExpectAgreement({.tokens = 2150, .heads = 6, .kv_heads = 2, .head_size = 4, .window = 40},
                  {1000, 1, 120, 900, 1, 128});
}

// The second batch has more scores than one turn takes, and the last ones are cut by rows and
// heads.
TEST_F(CpuThreads, SelectAndAttendInTurnsAndInPieces) {
  const LatentCase op({.tokens = 4200,
                       .first_query = 3100,
                       .heads = 9,
                       .size = 2,
                       .ratio = 1,
                       .index_heads = 1,
                       .index_size = 2,
                       .top_k = 5},
                      random);
  ExpectAgreement(op, {3100, 1090, 1, 2, 7});
}

TEST_F(CpuThreads, MixMoreTokensThanATurnHolds) {
  ExpectAgreement(StreamsCase(150, 3, 300, random));
}

TEST(WeightArena, BuffersAreZeroedAlignedApartAndOutliveIt) {
  ThreadPool pool(1);
  scalar::ScalarBackend source(pool);
  const std::vector<size_t> sizes = {1, 100, size_t{40} << 20, size_t{70} << 20, 64, 3};
  std::vector<Buffer> buffers;
  {
    cpu::WeightArena arena(source);
    arena.Allocate(100).value().get()[0] = std::byte{1};
    for (const size_t size : sizes) {
      std::byte* bytes = buffers.emplace_back(arena.Allocate(size).value()).get();
      EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes) % 64, 0);
      EXPECT_EQ(bytes[0] | bytes[size - 1], std::byte{0});
      bytes[0] = bytes[size - 1] = static_cast<std::byte>(buffers.size());
    }
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    EXPECT_EQ(buffers[i].get()[0], static_cast<std::byte>(i + 1));
    EXPECT_EQ(buffers[i].get()[sizes[i] - 1], static_cast<std::byte>(i + 1));
    buffers[i].reset();
  }
}

}  // namespace
}  // namespace assay
