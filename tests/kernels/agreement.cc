#include "tests/kernels/agreement.h"

#include "hwy/targets.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/kernels.h"

namespace assay {
namespace {

constexpr char kPlain[] = "_plain";

}  // namespace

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
