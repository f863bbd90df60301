#include "tests/kernels/agreement.h"

#include "hwy/targets.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/kernels.h"
#include "kernels/portable.h"

namespace assay {
namespace {

constexpr char kPlain[] = "_plain";

}  // namespace

testing::AssertionResult SameBits(const OpResult& actual, const OpResult& expected) {
  if (actual.fault != expected.fault || actual.values.size() != expected.values.size()) {
    return testing::AssertionFailure() << "fault " << actual.fault << ", not " << expected.fault;
  }
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = actual.values.size(); i-- > 0;) {
    if (ToBits(actual.values[i]) == ToBits(expected.values[i])) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << wrong << " of " << actual.values.size() << " differ, first at " << first << ": "
         << actual.values[first] << ", not " << expected.values[first];
}

std::vector<BackendChoice> AllKernels() {
  std::vector<BackendChoice> choices;
  for (const BackendChoice& choice : FastBackends()) {
    hwy::SetSupportedTargetsForTest(choice.simd_target);
    const bool is_cpu = choice.device == "cpu";
    if (!is_cpu || cpu::PlainKernels() != nullptr) choices.push_back(choice);
    if (is_cpu && cpu::ExtendedKernels() != nullptr) {
      choices.emplace_back(choice).name += kPlain;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  return choices;
}

void AgreementTest::SetUp() {
  BackendTest::SetUp();
  if (!GetParam().name.ends_with(kPlain)) return;
  plain_pool_ = std::make_unique<ThreadPool>(2);
  plain_ = cpu::NewBackend(*plain_pool_, cpu::Dots::kPlain);
}

}  // namespace assay
