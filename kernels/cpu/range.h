#pragma once

#include <algorithm>

namespace assay::cpu {

struct Range {
  int first;
  int end;

  int size() const { return end - first; }
};

// Piece `index` of [0, total), cut into pieces of `size`.
inline Range Piece(int index, int size, int total) {
  return {index * size, std::min((index + 1) * size, total)};
}

}  // namespace assay::cpu
