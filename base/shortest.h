#pragma once

#include <array>
#include <charconv>
#include <string>

namespace assay {

// The fewest digits that read back as the same number.
template <typename Number>
std::string Shortest(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

}  // namespace assay
