#pragma once

namespace assay {

// Names the rules in docs/arithmetic.md. Whatever changes a bit of any result needs a new one.
constexpr int kArithmeticVersion = 1;

}  // namespace assay
