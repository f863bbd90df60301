// The fixture of tests that hold a back end to the bits of the scalar definition.
#pragma once

#include <memory>
#include <vector>

#include "kernels/blocks/block_types.h"
#include "kernels/cases/op_cases.h"
#include "tests/support/backends.h"

namespace assay {

// Compares bit patterns, and names the first that differs.
testing::AssertionResult SameBits(const OpResult& actual, const OpResult& expected);

// FastBackends(), without an instruction set that only runs the definition. One with an extension
// comes a second time, without it.
std::vector<BackendChoice> AllKernels();

class AgreementTest : public BackendTest {
 protected:
  static constexpr int kActivations = static_cast<int>(Activation::kSoftcap) + 1;
  using Cuts = std::vector<std::vector<int>>;

  void SetUp() override;

  Backend& backend() { return plain_ != nullptr ? *plain_ : BackendTest::backend(); }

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

 private:
  std::unique_ptr<ThreadPool> plain_pool_;
  std::unique_ptr<Backend> plain_;
};

}  // namespace assay

#define INSTANTIATE_ON_ALL_KERNELS(suite)                                     \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::assay::AllKernels()), \
                           testing::PrintToStringParamName())
