#include "tests/support/backends.h"

#include "hwy/highway.h"
#include "kernels/open_backend.h"
#include "tests/support/status_matchers.h"

namespace assay {

void PrintTo(const BackendChoice& choice, std::ostream* stream) { *stream << choice.name; }

std::vector<BackendChoice> FastBackends() {
  std::vector<BackendChoice> choices;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    choices.push_back({std::string("cpu_") + hwy::TargetName(target), "cpu", target});
  }
  choices.push_back({"cuda", "cuda"});
  return choices;
}

void BackendTest::SetUp() {
  hwy::SetSupportedTargetsForTest(GetParam().simd_target);
  const absl::StatusOr<Device> device = OpenDevice(GetParam().device);
  if (absl::IsUnavailable(device.status())) GTEST_SKIP() << device.status().message();
  ASSERT_OK(device);
  ASSERT_OK_AND_ASSIGN(backend_, OpenBackend(*device, pool_));
  ASSERT_OK_AND_ASSIGN(definition_, OpenBackend({Device::Kind::kScalar}, definition_pool_));
}

void BackendTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace assay
