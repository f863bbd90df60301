// The fixture of tests that hold a back end to the bits of the scalar definition.
#pragma once

#include <vector>

#include "kernels/blocks/block_types.h"
#include "kernels/cpu/product_kernels.h"
#include "tests/kernels/op_cases.h"
#include "tests/support/backends.h"

namespace assay {

class AgreementTest : public BackendTest {
 protected:
  static constexpr int kActivations = static_cast<int>(Activation::kSoftcap) + 1;
  using Cuts = std::vector<std::vector<int>>;

  void SetUp() override {
    BackendTest::SetUp();
    if (!on_gpu() && cpu::BestProductKernels() == nullptr) GTEST_SKIP() << "runs the definition";
  }

  // Machines with a GPU have the cores for larger cases.
  static bool on_gpu() { return GetParam().device == "cuda"; }

  template <typename Case>
  testing::AssertionResult Agrees(const Case& op) {
    return SameBits(op.Run(backend()), op.Run(definition()));
  }

  // Runs a case in each of several cuts into batches.
  template <typename Case>
  void ExpectAgreement(const Case& op, const Cuts& cuts) {
    const OpResult expected = op.Run(definition(), {op.shape.tokens});
    ASSERT_EQ(expected.fault, Fault::kNone) << op.shape;
    for (const std::vector<int>& batches : cuts) {
      EXPECT_TRUE(SameBits(op.Run(backend(), batches), expected))
          << op.shape << ", batches " << testing::PrintToString(batches);
    }
  }
  void ExpectAgreement(const AttentionShape& shape, const Cuts& cuts) {
    ExpectAgreement(AttentionCase(shape, random), cuts);
  }

  int Pick(int low, int high) { return static_cast<int>(random.Int(low, high)); }
  Activation AnyActivation() { return Activation(Pick(0, kActivations - 1)); }
  TensorType AnyType() {
    return ProductBlocks::kTypes[Pick(0, std::size(ProductBlocks::kTypes) - 1)];
  }
  int AnyColumns(TensorType type, int most) {
    return FormOf(type).block_size * Pick(1, most / FormOf(type).block_size);
  }

  Random random{1};
};

}  // namespace assay
