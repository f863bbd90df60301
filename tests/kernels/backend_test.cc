// Every back end gives the bits of the scalar definition.

#include <algorithm>

#include "kernels/blocks/block_types.h"
#include "kernels/cases/random_weights.h"
#include "kernels/math/narrow.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

using Ops = AgreementTest;
INSTANTIATE_ON_ALL_KERNELS(Ops);

TEST_P(Ops, ProjectEveryTypeAtEveryBatchThreshold) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const int tokens : {1, 2, 3, 4, 5, 8, 9, 17, 63, 64, 65, 128, 129, 200}) {
      ProjectionCase op(tokens, AnyColumns(type, 1280), NormKind(Pick(0, 2)), random);
      op.Add(type, Pick(1, 300), random, Combine(Pick(0, 2))).activation = AnyActivation();
      ASSERT_TRUE(Agrees(op)) << TypeName(type) << ", " << tokens << " x " << op.columns;
    }
  }
}

TEST_P(Ops, ProjectLongRowsAndManyRows) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const auto& [tokens, columns, rows] :
         {std::tuple(1, 14336, 70), {1, 65536, 9}, {9, 16384, 20}, {1, 256, 70001 / Pick(1, 9)}}) {
      ProjectionCase op(tokens, columns, NormKind(Pick(0, 2)), random);
      op.Add(type, rows, random, Combine::kAdd);
      ASSERT_TRUE(Agrees(op)) << TypeName(type) << ", " << tokens << " x " << columns;
    }
  }
}

TEST_P(Ops, ProjectGatedPairs) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const int tokens : {1, 3, 70}) {
      for (const TensorType up_type : {type, AnyType()}) {
        ProjectionCase op(tokens, 256 * Pick(1, 3), NormKind::kRms, random);
        const int rows = Pick(1, tokens == 1 ? 3000 : 200);
        op.Add(type, rows, random).activation = AnyActivation();
        op.Add(up_type, rows, random, Combine::kMultiply).activation =
            Pick(0, 1) == 0 ? Activation::kNone : Activation::kClamp;
        ASSERT_TRUE(Agrees(op)) << TypeName(type) << " and " << TypeName(up_type) << ", " << tokens;
      }
    }
  }
}

TEST_P(Ops, ProjectSeveralTypesFromOneInput) {
  for (int trial = 0; trial < 40; ++trial) {
    ProjectionCase op(trial % 2 == 0 ? 1 : Pick(2, 40), 512, NormKind(Pick(0, 2)), random);
    for (int count = Pick(2, 7); count > 0; --count) op.Add(AnyType(), Pick(1, 150), random);
    ASSERT_TRUE(Agrees(op)) << "trial " << trial;
  }
}

// The largest integer sums, where a narrow accumulator would saturate.
TEST_P(Ops, ProjectExtremeFields) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const int tokens : {2, 12}) {
      ProjectionCase op(tokens, 512, NormKind::kNone, random);
      for (size_t i = 0; i < op.input.size(); ++i) op.input[i] = i / 512 % 2 == 0 ? 3 : -3;
      for (const uint8_t byte : {0x00, 0x7f, 0x80, 0xff}) {
        HostProjection& p = op.Add(type, 9, random);
        p.weights = ConstantWeights(type, 9 * 512, byte, random);
        for (MixCodebooks& books : p.codebooks) {
          books.mode = MixCodebooks::Mode::kAdaptive;
          std::ranges::fill(books.levels[0], FloatToBrain(255));
          std::ranges::fill(books.levels[1], FloatToBrain(-255));
        }
      }
      ASSERT_TRUE(Agrees(op)) << TypeName(type) << ", " << tokens;
    }
  }
}

TEST_P(Ops, ProjectAnyScaleByte) {
  for (const TensorType type : ProductBlocks::kTypes) {
    if (FormOf(type).d_unit != kByteScaleUnit && !IsMix(type)) continue;
    const int64_t block_bytes = RowBytes(type, FormOf(type).block_size);
    for (const int tokens : {1, 12}) {
      ProjectionCase op(tokens, 1024, NormKind::kNone, random);
      std::vector<std::byte>& weights = op.Add(type, 256, random).weights;
      // Lucebox's blocks end with a scale, and those of NVFP4 start with one.
      const int64_t at = type == TensorType::kNVFP4 ? 0 : block_bytes - 1;
      for (int row = 0; row < 256; ++row) {
        weights[row * RowBytes(type, 1024) + Pick(0, 15) * block_bytes + at] = std::byte(row);
      }
      ASSERT_TRUE(Agrees(op)) << TypeName(type) << ", " << tokens;
    }
  }
}

TEST_P(Ops, ProjectWithEveryActivationAndAnInputStride) {
  for (int activation = 0; activation < kActivations; ++activation) {
    for (const TensorType type : {TensorType::kF16, TensorType::kQ8_0, TensorType::kQ4_K}) {
      for (const int tokens : {1, 3, 70}) {
        const int columns = AnyColumns(type, 512);
        ProjectionCase op(tokens, columns, NormKind(Pick(0, 2)), random, {}, columns * Pick(2, 3));
        HostProjection& p = op.Add(type, Pick(1, 90), random, Combine(Pick(0, 2)));
        p.activation = Activation(activation);
        p.limit = std::array{0.01F, 1.0F, 30.0F}[Pick(0, 2)];
        ASSERT_TRUE(Agrees(op)) << activation << ", " << TypeName(type) << ", " << tokens;
      }
    }
  }
}

TEST_P(Ops, ProjectZerosAndTinyAndHugeInputs) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const float magnitude : {0.0F, 1e-43F, 1e-38F, 1e-20F, 1e-12F, 1e15F}) {
      ProjectionCase op(Pick(0, 1) * 9 + 1, 512, NormKind(Pick(0, 2)), random);
      for (float& value : op.input) value *= magnitude;
      op.Add(type, 20, random).activation = AnyActivation();
      ASSERT_TRUE(Agrees(op)) << TypeName(type) << ", " << magnitude;
    }
  }
}

TEST_P(Ops, ProjectReportsBadInputs) {
  for (const float bad : {kInfinity, -kInfinity, __builtin_nanf(""), 1e30F}) {
    for (const int tokens : {1, 20}) {
      for (const auto& [type, norm] : {std::pair(TensorType::kQ4_K, NormKind::kNone),
                                       {TensorType::kQ8_0, NormKind::kNone},
                                       {TensorType::kF16, NormKind::kRms},
                                       {TensorType::kQ6_K, NormKind::kLayer}}) {
        ProjectionCase op(tokens, 512, norm, random);
        op.input[Pick(0, 512 * tokens - 1)] = bad;
        op.Add(type, 8, random);
        EXPECT_EQ(op.Run(backend()).fault, kTestSite) << TypeName(type) << ", " << bad;
      }
    }
  }
}

TEST_P(Ops, AttendWithAnyHeadsInAnyBatches) {
  for (const int head_size : {2, 24, 32, 64, 80, 128, 160, 256}) {
    for (const bool fine : {false, true}) {
      const int kv_heads = Pick(1, 2);
      const int group = std::array{1, 2, 3, 4, 7, 8, 9}[Pick(0, head_size > 64 ? 3 : 6)];
      ExpectAgreement({.tokens = Pick(257, 300),
                       .heads = kv_heads * group,
                       .kv_heads = kv_heads,
                       .head_size = head_size,
                       .window = Pick(0, 2) == 0 ? Pick(1, 200) : 0,
                       .rope_dimensions = std::array{0, head_size, head_size / 4 * 2}[Pick(0, 2)],
                       .rope_adjacent = Pick(0, 1) == 0,
                       .head_norms = Pick(0, 2) == 0,
                       .fine_values = fine},
                      {{300}, {1}, {3, 77, 2, 9, 8, 1}});
    }
  }
}

TEST_P(Ops, AttendAcrossStretches) {
  for (const auto& [window, head_size] : {std::pair(0, 64), {1100, 16}, {100, 128}}) {
    ExpectAgreement({.tokens = 2200,
                     .heads = 2,
                     .head_size = head_size,
                     .window = window,
                     .rope_dimensions = head_size,
                     .fine_values = window == 1100},
                    {{2200}, {1}, {1023, 2, 4, 500}});
  }
}

TEST_P(Ops, AttendWithWideHeadsAndValueNorms) {
  for (const int head_size : {64, 258, 320, 512}) {
    for (const bool fine : {false, true}) {
      const int kv_heads = Pick(1, 2);
      ExpectAgreement({.tokens = Pick(130, 150),
                       .heads = kv_heads * Pick(1, 3),
                       .kv_heads = kv_heads,
                       .head_size = head_size,
                       .rope_dimensions = std::array{head_size, head_size / 8 * 2}[Pick(0, 1)],
                       .head_norms = true,
                       .fine_values = fine,
                       .value_norms = head_size == 64 || Pick(0, 2) != 0},
                      {{150}, {1}, {3, 77, 2, 9, 8, 1}});
    }
  }
}

TEST_P(Ops, AttendInARingThatWraps) {
  for (const auto& [window, head_size] : {std::pair(1, 64), {100, 32}, {128, 128}, {300, 16}}) {
    ExpectAgreement({.tokens = 1200,
                     .heads = 2,
                     .head_size = head_size,
                     .window = window,
                     .rope_dimensions = head_size,
                     .fine_values = window == 100,
                     .ring = true},
                    {{1}, {29}, {129, 8, 200, 9, 1}});
  }
}

TEST_P(Ops, AttendWithoutAppending) {
  for (const auto& [window, head_size] : {std::pair(0, 64), {40, 256}, {0, 512}}) {
    AttentionCase op({.tokens = window > 0 ? 400 : 140,
                      .heads = 4,
                      .kv_heads = 2,
                      .head_size = head_size,
                      .window = window,
                      .rope_dimensions = head_size,
                      .head_norms = true,
                      .ring = window > 0},
                     random);
    op.later_queries = random.Normals(size_t{4} * op.shape.tokens * head_size);
    ExpectAgreement(op, {{1}, {3, 77, 2, 9, 8, 1}});
  }
}

// Too long for the definition, so the back end's own batched result stands in for it.
TEST_P(Ops, DecodeEqualsPrefillInALongContext) {
  const AttentionCase op(
      {.tokens = on_gpu() ? 14000 : 3300, .heads = 16, .kv_heads = 8, .head_size = 8}, random);
  EXPECT_TRUE(SameBits(op.Run(backend(), {1, 5, 1, 250}), op.Run(backend(), {2048})));
}

TEST_P(Ops, AttendReportsBadInputs) {
  for (const int batch : {1, 30}) {
    for (const int head : {0, 1, 2}) {
      AttentionCase op({.tokens = 30}, random);
      op.qkv[20 * op.qkv_width() + 64 * head + 5] = __builtin_nanf("");
      EXPECT_EQ(op.Run(backend(), {batch}).fault, kTestSite) << "head " << head;
    }
    AttentionCase op({.tokens = 30}, random);
    op.scale = 1e9F;
    EXPECT_FALSE(std::ranges::all_of(op.Run(backend(), {batch}).values,
                                     [](float x) { return IsFinite(x); }));
  }
}

TEST_P(Ops, LookupEveryType) {
  for (const TensorType type : WeightBlocks::kTypes) {
    for (const bool multiplied : {false, true}) {
      const int columns = AnyColumns(type, 2560);
      const auto weights = RandomWeights(type, int64_t{43} * columns, 1, random);
      const Matrix table = {type, 43, columns, weights.data()};
      const std::vector<int32_t> ids = {42, 0, 7, 8, 7, Pick(0, 42)};
      const float scale = multiplied ? 1 : 53.06F;
      EXPECT_TRUE(SameBits(RunLookups(backend(), table, multiplied, ids, 37, scale),
                           RunLookups(definition(), table, multiplied, ids, 37, scale)))
          << TypeName(type);
    }
  }
}

TEST_P(Ops, NormalizeAnyRows) {
  for (const int columns : {1, 7, 32, 250, 256, 1001, 2816, 4096, 4100, 20000}) {
    for (const int tokens : {1, 19}) {
      ProjectionCase rows(tokens, columns, NormKind(Pick(0, 2)), random, {},
                          Pick(0, 1) * 2 * columns);
      const std::vector<float> old_output = random.Normals(size_t{1} * (tokens + 1) * columns);
      const NormalizeOp op = {.combine = Combine(Pick(0, 2)), .scale = Pick(0, 1) * 0.3F + 1};
      EXPECT_TRUE(SameBits(RunNormalize(backend(), op, rows, old_output),
                           RunNormalize(definition(), op, rows, old_output)))
          << tokens << " x " << columns;
      if (rows.norm.weight.empty()) continue;
      rows.input[columns - 1] = kInfinity;
      EXPECT_EQ(RunNormalize(backend(), op, rows, old_output).fault, kTestSite) << columns;
    }
  }
}

TEST_P(Ops, ArgmaxBreaksTiesAlike) {
  for (const int columns : {1, 31, 1025, 50257}) {
    std::vector<float> values(size_t{3} * columns);
    for (float& value : values) value = static_cast<float>(Pick(-columns / 8, 0)) * 1e-3F;
    for (size_t i = 0; i < values.size(); i += 2) values[i] = values[i] == 0 ? -0.0F : values[i];
    EXPECT_TRUE(SameBits(RunArgmax(backend(), values, 3), RunArgmax(definition(), values, 3)));
    values.back() = -kInfinity;
    EXPECT_EQ(RunArgmax(backend(), values, 3).fault, kTestSite);
  }
}

}  // namespace
}  // namespace assay
