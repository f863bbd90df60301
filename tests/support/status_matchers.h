#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "base/status.h"

namespace assay {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Passes for an error whose message holds `text`.
testing::AssertionResult IsErrorWith(const absl::Status& status, absl::string_view text);
testing::AssertionResult IsSuccess(const absl::Status& status);

}  // namespace assay

// Each takes an absl::Status or an absl::StatusOr.
#define ASSERT_OK(...) ASSERT_TRUE(::assay::IsSuccess(::assay::StatusOf(__VA_ARGS__)))
#define EXPECT_OK(...) EXPECT_TRUE(::assay::IsSuccess(::assay::StatusOf(__VA_ARGS__)))
#define EXPECT_ERROR(result, text) \
  EXPECT_TRUE(::assay::IsErrorWith(::assay::StatusOf(result), text))

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  ASSERT_OK(result);                                  \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSERT_OK_AND_ASSIGN(target, ...) \
  ASSERT_OK_AND_ASSIGN_VIA(ASSAY_JOIN(assay_result_, __LINE__), target, __VA_ARGS__)
