// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

enum class LineBreaks { kEscape, kKeep };

// Spells out control characters, direction overrides and bytes that are not UTF-8, as in "\n",
// "\x1b" and "\u202e", so that they cannot act on a terminal. kKeep spares newlines and tabs.
std::string EscapeForTerminal(absl::string_view text, LineBreaks breaks = LineBreaks::kEscape);

// "512 B" or "4.58 GiB".
std::string FormatSize(int64_t bytes);

// "768", "124.4M" or "8.03B".
std::string FormatCount(int64_t count);

// Bytes, or a number with a unit in any letter case. K, M, G, T and KB, MB... are powers of 1000,
// as in llama.cpp's tools; KiB, MiB... are powers of 1024.
absl::StatusOr<int64_t> ParseSize(absl::string_view text);

// Lines of aligned, escaped cells. `alignments` has an 'l' or an 'r' for each column.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        absl::string_view alignments);

}  // namespace assay
