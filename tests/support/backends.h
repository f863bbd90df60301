// Runs a test on each back end, and the SIMD one with each instruction set of this machine.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/backend.h"

namespace assay {

struct BackendChoice {
  std::string name;
  std::string device;
  int64_t simd_target = 0;  // Highway's bit for it; zero means the best.
};

void PrintTo(const BackendChoice& choice, std::ostream* stream);

// All but the scalar one.
std::vector<BackendChoice> FastBackends();

// Skips where the device is missing.
class BackendTest : public testing::TestWithParam<BackendChoice> {
 protected:
  void SetUp() override;
  void TearDown() override;

  Backend& backend() { return *backend_; }
  Backend& definition() { return *definition_; }

 private:
  ThreadPool pool_{3};
  ThreadPool definition_pool_{0};
  std::unique_ptr<Backend> backend_, definition_;
};

}  // namespace assay

#define INSTANTIATE_ON_FAST_BACKENDS(suite)                                     \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::assay::FastBackends()), \
                           testing::PrintToStringParamName())
