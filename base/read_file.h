#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace assay {

inline constexpr int64_t kDefaultReadLimit = int64_t{256} << 20;

// All the bytes of a file or pipe. More than `limit` of them is an error.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit = kDefaultReadLimit);

// The same without a UTF-8 byte order mark. UTF-16 is an error that says so.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         int64_t limit = kDefaultReadLimit);

// The same with "\n" for each "\r\n" or "\r", as Python reads text.
absl::StatusOr<std::string> ReadLines(const std::string& path);

}  // namespace assay
