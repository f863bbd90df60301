// Every back end routes tokens to experts with the bits of the scalar definition.

#include <algorithm>
#include <cmath>

#include "kernels/cases/expert_cases.h"
#include "kernels/math/narrow.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

constexpr TensorType kOneOfEachKind[] = {TensorType::kBF16, TensorType::kQ8_0, TensorType::kQ4_K,
                                         TensorType::kQ2_1_MIX};

class ExpertOps : public AgreementTest {
 protected:
  // A token may name a member twice. Routes up to `strays` outside the stack are skipped.
  HostRoutes AnyRoutes(int tokens, int members, int slots, int strays = 0) {
    HostRoutes routes = {members, slots, {}, Pick(0, 1) == 0};
    for (int i = 0; i < tokens * slots; ++i)
      routes.ids.push_back(Pick(-strays, members - 1 + strays));
    return routes;
  }

  // A gate and its up, or with own inputs a down.
  testing::AssertionResult AgreesOn(const HostRoutes& routes, int tokens, TensorType type, int rows,
                                    int columns) {
    const NormKind norm = routes.own_inputs ? NormKind::kNone : NormKind(Pick(0, 2));
    ProjectionCase op(tokens, columns, norm, random, routes);
    op.Add(type, rows, random).activation = AnyActivation();
    if (!routes.own_inputs) op.Add(type, rows, random, Combine::kMultiply);
    return Agrees(op) << "; " << TypeName(type) << ", " << routes.members << " x " << rows << " x "
                      << columns << ", " << tokens << " tokens, " << routes.slots
                      << " slots, own inputs " << routes.own_inputs;
  }
};
INSTANTIATE_ON_ALL_KERNELS(ExpertOps);

TEST_P(ExpertOps, ProjectEveryTypeAtEveryBatchThreshold) {
  for (const TensorType type : ProductBlocks::kTypes) {
    for (const int tokens : {1, 2, 4, 5, 17, 64, 65, 129, 300}) {
      const int members = Pick(1, 9);
      const int slots = Pick(1, tokens > 100 ? std::min(members, 2) : members);
      ASSERT_TRUE(AgreesOn(AnyRoutes(tokens, members, slots, Pick(0, 1)), tokens, type,
                           Pick(1, on_gpu() ? 200 : 40), AnyColumns(type, on_gpu() ? 1280 : 512)));
    }
  }
}

TEST_P(ExpertOps, ProjectEverythingOnOneMember) {
  for (const TensorType type : kOneOfEachKind) {
    for (const int tokens : {1, 4, 32, 33, 64, 65, 200}) {
      HostRoutes routes = AnyRoutes(tokens, 5, 2);
      std::ranges::fill(routes.ids, Pick(0, 4));
      EXPECT_TRUE(AgreesOn(routes, tokens, type, Pick(60, 70), 256));
    }
  }
}

TEST_P(ExpertOps, ProjectNothingIfAllRoutesAreSkipped) {
  for (const TensorType type : kOneOfEachKind) {
    for (const int tokens : {1, 70}) {
      HostRoutes routes = AnyRoutes(tokens, 3, 2);
      for (int32_t& id : routes.ids) id = std::array{-1, 3, INT32_MAX, INT32_MIN}[Pick(0, 3)];
      EXPECT_TRUE(AgreesOn(routes, tokens, type, 9, 256));
    }
  }
}

TEST_P(ExpertOps, ProjectMembersBySlot) {
  for (const TensorType type : kOneOfEachKind) {
    for (const int tokens : {1, 4, 5, 64, 130}) {
      for (const bool own_inputs : {false, true}) {
        const int members = Pick(1, 8);
        EXPECT_TRUE(AgreesOn({members, members, {}, own_inputs}, tokens, type, Pick(1, 40), 256));
      }
    }
  }
}

TEST_P(ExpertOps, ProjectManyMembersAndManyTokens) {
  for (const TensorType type : kOneOfEachKind) {
    for (const auto& [tokens, members, slots] : {std::tuple(1, 1024, 1024),
                                                 {1, 256, 6},
                                                 {16, 128, 8},
                                                 {17, 128, 8},
                                                 {300, 1024, 4},
                                                 {2048, 7, 2},
                                                 {2048, 256, on_gpu() ? 8 : 2}}) {
      EXPECT_TRUE(AgreesOn(AnyRoutes(tokens, members, slots, 1), tokens, type, Pick(1, 11), 256));
    }
  }
}

TEST_P(ExpertOps, ProjectRealWidths) {
  for (const TensorType type : {TensorType::kQ4_K, TensorType::kQ2_1_MIX, TensorType::kMXFP4}) {
    for (const int tokens : {1, on_gpu() ? 150 : 5}) {
      EXPECT_TRUE(AgreesOn(AnyRoutes(tokens, 3, 2), tokens, type, on_gpu() ? 2048 : 200, 4096));
    }
  }
}

TEST_P(ExpertOps, ProjectSeveralTypesWithAnyNormAndStride) {
  for (int trial = 0; trial < 60; ++trial) {
    const int tokens = trial % 2 == 0 ? Pick(1, 4) : Pick(5, 70);
    ProjectionCase op(tokens, 256, NormKind(Pick(0, 2)), random, AnyRoutes(tokens, 4, 2, 1),
                      Pick(0, 1) * 512);
    const int rows = Pick(1, 80);
    op.Add(AnyType(), rows, random, Combine(Pick(0, 1))).activation = Activation::kClampedSilu;
    op.Add(AnyType(), rows, random, Combine::kMultiply).activation = Activation::kClamp;
    if (trial % 3 == 0) op.Add(AnyType(), Pick(1, 80), random);
    ASSERT_TRUE(Agrees(op)) << TypeName(op.projections[0].type) << " and "
                            << TypeName(op.projections[1].type) << ", " << tokens << " tokens";
  }
}

TEST_P(ExpertOps, ProjectReportsBadInputs) {
  for (const TensorType type : {TensorType::kQ8_0, TensorType::kQ4_K, TensorType::kQ3_1_MIX}) {
    for (const int tokens : {1, 70}) {
      ProjectionCase op(tokens, 256, NormKind::kNone, random, AnyRoutes(tokens, 4, 2));
      op.Add(type, 8, random);
      op.input.back() = kInfinity;
      EXPECT_EQ(op.Run(backend()).fault, kTestSite) << TypeName(type) << ", " << tokens;
    }
  }
}

TEST_P(ExpertOps, ProjectIgnoresATokenWhoseRoutesAreAllSkipped) {
  for (const TensorType type : kOneOfEachKind) {
    for (const int tokens : {2, 70}) {
      HostRoutes routes = AnyRoutes(tokens, 4, 2);
      routes.own_inputs = false;
      routes.ids[0] = routes.ids[1] = -1;
      ProjectionCase op(tokens, 256, NormKind::kRms, random, routes);
      op.Add(type, 8, random);
      op.input[5] = kInfinity;
      EXPECT_TRUE(Agrees(op)) << TypeName(type) << ", " << tokens;
    }
  }
}

TEST_P(ExpertOps, RouteInEveryWay) {
  for (const int experts : {1, 2, 8, 31, 33, 128, 129, 256, 257, 384, 1023, 1024}) {
    for (int way = 0; way < 32; ++way) {
      const bool biased = (way & 4) != 0, tabled = (way & 8) != 0, tied = (way & 16) != 0;
      const int slots = way % 7 == 0 ? experts : Pick(1, std::min(experts, 10));
      RouteCase route({.tokens = Pick(1, 9),
                       .experts = experts,
                       .slots = slots,
                       .scoring = Scoring(way & 1),
                       .normalized = (way & 2) != 0,
                       .scale = Pick(0, 1) * 0.5F + 1},
                      random);
      if (biased) route.bias = random.Normals(experts);
      if (tabled) route.AddTable(random);
      if (tied) {
        for (float& x : route.logits) x = std::round(x);
        for (float& x : route.bias) x = std::round(x);
      }
      ASSERT_TRUE(Agrees(route)) << slots << " of " << experts << ", scoring " << (way & 1)
                                 << ", normalized " << route.op.normalized << ", bias " << biased
                                 << ", table " << tabled << ", ties " << tied;
    }
  }
}

TEST_P(ExpertOps, RouteReportsBadLogitsAndKeepsIdsValid) {
  for (const float bad : {kInfinity, -kInfinity, __builtin_nanf(""), -__builtin_nanf("")}) {
    for (const Scoring scoring : {Scoring::kSoftmax, Scoring::kSqrtSoftplus}) {
      for (const int experts : {3, 130}) {
        RouteCase route({.tokens = 2, .experts = experts, .slots = 3, .scoring = scoring}, random);
        std::fill(route.logits.begin() + experts - 1, route.logits.end(), bad);
        const OpResult result = route.Run(backend());
        EXPECT_EQ(result.fault, kTestSite) << bad << ", " << experts;
        for (int i = 0; i < 6; ++i) {
          EXPECT_TRUE(result.values[i] >= 0 && result.values[i] < static_cast<float>(experts))
              << bad << ", " << experts << ": " << result.values[i];
        }
      }
    }
  }
}

TEST_P(ExpertOps, SumRoutes) {
  for (const int columns : {1, 7, 32, 250, 1024, 1025, 4096}) {
    for (const int slots : {1, 6, 8, 9, 20}) {
      for (const bool with_rows : {false, true}) {
        const SumRoutesOp op = {.tokens = Pick(1, 6), .slots = slots, .columns = columns};
        EXPECT_TRUE(Agrees(SumRoutesCase(op, with_rows, random)))
            << slots << " x " << columns << ", rows " << with_rows;
      }
    }
  }
}

}  // namespace
}  // namespace assay
