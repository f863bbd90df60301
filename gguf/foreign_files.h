// What a failed download or a wrong file looks like.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace assay {

// Says what a file that lacks the GGUF magic is instead, and how to get the right one.
std::string DescribeForeignFile(absl::string_view contents);

// Says so if the start of a file shows that it was copied as text.
std::optional<std::string> DescribeTextTransfer(absl::string_view contents);

// "; " and what to do, if the name is that of a piece of a file that was cut up by bytes.
std::string AdviceOnPieces(absl::string_view path);

}  // namespace assay
