#include "convert/transpose.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace assay {
namespace {

constexpr int64_t kLineBytes = 64;

// A tile is a cache line each way, and is turned in a buffer: rows whose stride is a multiple of
// 4 KiB share one set of the cache, so each line is visited only once.
template <typename T>
constexpr int64_t kSide = kLineBytes / sizeof(T);

template <typename T>
void TransposeTile(const std::byte* in, int64_t in_stride, std::byte* out, int64_t out_stride) {
  // Interleaving the two halves of an array rotates the bits of its indices by one, and compiles
  // to vector instructions. Half as many rotations as there are bits swap row and column.
  constexpr int64_t kCount = kSide<T> * kSide<T>;
  std::array<std::array<T, kCount>, 2> tiles;  // NOLINT(*-member-init)
  for (int64_t i = 0; i < kSide<T>; ++i) {
    std::memcpy(&tiles[0][i * kSide<T>], in + i * in_stride, kLineBytes);
  }
  int current = 0;
#pragma GCC unroll 8
  for (int64_t step = 1; step < kSide<T>; step *= 2) {
    for (int64_t i = 0; i < kCount / 2; ++i) {
      tiles[1 - current][2 * i] = tiles[current][i];
      tiles[1 - current][2 * i + 1] = tiles[current][i + kCount / 2];
    }
    current = 1 - current;
  }
  for (int64_t i = 0; i < kSide<T>; ++i) {
    std::memcpy(out + i * out_stride, &tiles[current][i * kSide<T>], kLineBytes);
  }
}

template <typename T>
void TransposeAs(const StridedMatrix& in, std::byte* out) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  const int64_t out_stride = in.rows * kSize;
  const auto from = [&](int64_t row, int64_t column) {
    return in.data + row * in.row_stride + column * kSize;
  };
  const auto to = [&](int64_t row, int64_t column) {
    return out + column * out_stride + row * kSize;
  };
  const int64_t tiled_rows = in.rows / kSide<T> * kSide<T>;
  const int64_t tiled_columns = in.columns / kSide<T> * kSide<T>;
  for (int64_t row = 0; row < tiled_rows; row += kSide<T>) {
    const int64_t ahead = std::min(row + kSide<T>, tiled_rows - kSide<T>);
    for (int64_t column = 0; column < tiled_columns; column += kSide<T>) {
      for (int64_t i = 0; i < kSide<T>; ++i) __builtin_prefetch(from(ahead + i, column), 0, 2);
      TransposeTile<T>(from(row, column), in.row_stride, to(row, column), out_stride);
    }
  }
  for (int64_t row = 0; row < in.rows; ++row) {
    for (int64_t column = row < tiled_rows ? tiled_columns : 0; column < in.columns; ++column) {
      std::memcpy(to(row, column), from(row, column), kSize);
    }
  }
}

}  // namespace

void Transpose(const StridedMatrix& in, std::byte* out) {
  if (in.element_bytes == 2) {
    TransposeAs<uint16_t>(in, out);
  } else {
    TransposeAs<uint32_t>(in, out);
  }
}

}  // namespace assay
