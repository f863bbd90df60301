#pragma once

#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {

// "a, b, c, d and 12 more", for a message that must stay short.
inline std::string NameList(std::span<const std::string> names, size_t most = 4) {
  if (names.size() <= most) return absl::StrJoin(names, ", ");
  return absl::StrCat(absl::StrJoin(names.first(most), ", "), " and ", names.size() - most,
                      " more");
}

}  // namespace assay
