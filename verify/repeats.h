// Finds what a long prompt repeats, so that its golden stays small.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/strings/string_view.h"
#include "verify/tokens.h"

namespace assay {

// The `length` items from `begin` stand `count` times in a row.
struct Stretch {
  size_t begin = 0;
  size_t length = 0;
  size_t count = 1;
};

// The stretches cover the input in order. A short input is one stretch, and text is cut only
// between characters.
std::vector<Stretch> SplitIntoStretches(absl::string_view text);
std::vector<Stretch> SplitIntoStretches(const Tokens& tokens);

}  // namespace assay
