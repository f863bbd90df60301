// Every back end runs DeepSeek V4's operations with the bits of the scalar definition.

#include <algorithm>

#include "kernels/cases/latent_cases.h"
#include "kernels/math/narrow.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

class LatentOps : public AgreementTest {
 protected:
  void Check(const LatentShape& shape, const Cuts& cuts) {
    ExpectAgreement(LatentCase(shape, random), cuts);
  }

  // V4 Flash's widths, with the last few tokens as queries.
  static LatentShape Flash(int tokens, int ratio) {
    return {.tokens = tokens,
            .first_query = tokens - (on_gpu() ? std::min(tokens, 150) : 3),
            .heads = 64,
            .size = 512,
            .rope_dimensions = 64,
            .window = 128,
            .ratio = ratio,
            .overlap = ratio == 4,
            .index_heads = ratio == 4 ? 64 : 0,
            .index_size = 128,
            .top_k = 512,
            .simulates = true,
            .spare_pending = 16};
  }

  static constexpr LatentShape kSmall = {.tokens = 60,
                                         .heads = 2,
                                         .rope_dimensions = 16,
                                         .ratio = 4,
                                         .overlap = true,
                                         .index_heads = 3,
                                         .top_k = 4};
};
INSTANTIATE_ON_ALL_KERNELS(LatentOps);

TEST_P(LatentOps, AttendWithSmallOddShapes) {
  for (int trial = 0; trial < (on_gpu() ? 80 : 24); ++trial) {
    const int size = std::array{2, 24, 32, 64, 66, 96, 130, 200}[trial % 8];
    const int ratio = std::array{0, 1, 2, 3, 4, 4, 7}[trial % 7];
    const bool simulates = Pick(0, 1) == 0;
    const int index_size = simulates ? 2 << Pick(0, 7) : 2 * Pick(1, 128);
    Check({.tokens = Pick(60, 100),
           .heads = Pick(1, 9),
           .size = size,
           .rope_dimensions = 2 * Pick(0, std::min(size, index_size) / 2),
           .window = Pick(1, 40),
           .ratio = ratio,
           .overlap = Pick(0, 1) == 0,
           .index_heads = ratio == 0 || Pick(0, 3) == 0 ? 0 : Pick(1, 11),
           .index_size = index_size,
           .top_k = Pick(1, 12),
           .simulates = simulates,
           .spare_pending = Pick(0, 1) * Pick(0, 20)},
          {{100}, {1}, {16, 17, 3, 1, 5}});
  }
}

TEST_P(LatentOps, AttendWithManyHeads) {
  for (const auto& [heads, size] : {std::pair(32, 64), {33, 320}, {64, 32}, {65, 64}, {128, 16}}) {
    LatentShape shape = kSmall;
    shape.tokens = 40;
    shape.heads = heads;
    shape.size = size;
    shape.index_heads = std::min(heads, kMaxIndexHeads);
    shape.index_size = heads == 128 ? kMaxIndexSize : 32;
    Check(shape, {{40}, {1}, {16, 17}});
  }
}

TEST_P(LatentOps, AttendAcrossTiles) {
  for (const auto& [window, ratio, top_k] :
       {std::tuple(128, 4, 128), {129, 2, 129}, {300, 3, 0}, {127, 128, 0}, {16, 2, 300}}) {
    Check({.tokens = 700,
           .heads = 2,
           .size = 16,
           .rope_dimensions = 8,
           .window = window,
           .ratio = ratio,
           .overlap = ratio == 4,
           .index_heads = top_k > 0 ? 2 : 0,
           .index_size = 16,
           .top_k = top_k,
           .simulates = true},
          {{700}, {1}, {133, 16, 270, 17}});
  }
}

TEST_P(LatentOps, AttendWithRealWidths) {
  Check(Flash(140, 0), {{140}, {1}});
  Check(Flash(400, 128), {{400}, {1}, {17, 16, 300}});
  Check(Flash(2200, 4), {{2200}, {16}, {517}});
}

TEST_P(LatentOps, SelectAmongThousandsOfRows) {
  for (const bool tied : {false, true}) {
    LatentShape shape = kSmall;
    shape.tokens = on_gpu() ? 70000 : 9000;
    shape.first_query = shape.tokens - (on_gpu() ? 600 : 20);
    shape.size = 16;
    shape.index_size = 16;
    shape.top_k = 512;
    LatentCase op(shape, random);
    if (tied) op.TieTheIndex();
    ExpectAgreement(op, {{2048}, {on_gpu() ? 11 : 1}});
  }
}

TEST_P(LatentOps, SelectBreaksTiesAlike) {
  for (const bool simulates : {false, true}) {
    LatentShape shape = kSmall;
    shape.tokens = 200;
    shape.top_k = 7;
    shape.simulates = simulates;
    LatentCase op(shape, random);
    op.TieTheIndex();
    ExpectAgreement(op, {{200}, {1}});
  }
}

TEST_P(LatentOps, AttendWithExtremeSinksAndMagnitudes) {
  for (const float magnitude : {0.0F, 1e-41F, 1e-20F, 1e-6F, 1e12F}) {
    LatentShape shape = kSmall;
    shape.heads = 4;
    shape.simulates = true;
    LatentCase op(shape, random);
    op.sinks = {-kInfinity, -200, 200, 1e30F};
    for (HostWriter& writer : op.writers) {
      for (float& x : writer.inputs) x *= magnitude;
    }
    for (float& x : op.queries) x *= magnitude;
    for (float& x : op.index_queries) x *= magnitude;
    SCOPED_TRACE(magnitude);
    ExpectAgreement(op, {{60}, {1}});
  }
}

TEST_P(LatentOps, AttendReportsBadInputs) {
  for (const float bad : {kInfinity, -kInfinity, __builtin_nanf("")}) {
    for (const int batch : {1, 60}) {
      for (int place = 0; place < 7; ++place) {
        LatentShape shape = kSmall;
        shape.simulates = place % 2 == 0;
        LatentCase op(shape, random);
        std::vector<float>& compressed = op.writers[LatentCase::kCompressed].inputs;
        float* const places[] = {&op.writers[LatentCase::kRecent].inputs.back(),
                                 &compressed[shape.size],
                                 &compressed.back(),
                                 &op.writers[LatentCase::kIndex].inputs.back(),
                                 &op.queries.back(),
                                 &op.index_queries.back(),
                                 &op.index_weights.back()};
        *places[place] = bad;
        EXPECT_EQ(op.Run(backend(), {batch}).fault, kTestSite)
            << bad << " in place " << place << ", batch " << batch;
      }
    }
  }
}

TEST_P(LatentOps, MixAnyStreams) {
  for (int count = 1; count <= kMaxStreams; ++count) {
    for (const auto& [tokens, width] :
         {std::pair(1, 1), {3, 37}, {50, 64}, {Pick(6, 13), 257}, {2, 2050}, {1, 4096}}) {
      EXPECT_TRUE(Agrees(StreamsCase(tokens, count, width, random)))
          << tokens << " tokens, " << count << " streams of " << width;
    }
  }
  EXPECT_TRUE(Agrees(StreamsCase(on_gpu() ? 300 : 13, 4, 4096, random)));
}

TEST_P(LatentOps, MixReportsBadInputs) {
  for (const float bad : {kInfinity, __builtin_nanf(""), 1e30F}) {
    for (int call = 0; call < StreamsCase::kCalls; ++call) {
      StreamsCase op(Pick(1, 20), 4, 300, random);
      op.updates[call].back() = bad;
      EXPECT_EQ(op.Run(backend()).fault, kTestSite) << bad << " in call " << call;
    }
  }
}

}  // namespace
}  // namespace assay
