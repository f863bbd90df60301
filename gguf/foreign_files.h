#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace assay {

// Says what a file that lacks the GGUF magic is instead, and how to get the right one.
std::string DescribeForeignFile(absl::string_view contents);

}  // namespace assay
