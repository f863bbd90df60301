#include "convert/transpose.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace assay {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kVectorBytes = 16;  // What every CPU has.

// A tile is a cache line each way.
template <typename T>
constexpr int64_t kSide = kLineBytes / sizeof(T);

// The lanes of `a` and `b` in turn, from lane `kFirst` of each.
template <size_t kFirst, typename Vector, size_t... kLanes>
Vector Zip(Vector a, Vector b, std::index_sequence<kLanes...> /*lanes*/) {
  return Vector{(kLanes % 2 == 0 ? a : b)[kFirst + kLanes / 2]...};
}

// Turns a square of one vector each way. Zipping its two halves rotates the bits of each element's
// index by one, so a few rounds swap row and column.
template <typename T>
void TransposeSquare(const std::byte* in, std::byte* out, int64_t out_stride) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  constexpr size_t kCount = kVectorBytes / sizeof(T);
  constexpr auto kLanes = std::make_index_sequence<kCount>();
  Vector rows[kCount];
  for (size_t i = 0; i < kCount; ++i) std::memcpy(&rows[i], in + i * kLineBytes, kVectorBytes);
  for (size_t round = 1; round < kCount; round *= 2) {
    Vector zipped[kCount];
    for (size_t i = 0; i < kCount / 2; ++i) {
      zipped[2 * i] = Zip<0>(rows[i], rows[i + kCount / 2], kLanes);
      zipped[2 * i + 1] = Zip<kCount / 2>(rows[i], rows[i + kCount / 2], kLanes);
    }
    for (size_t i = 0; i < kCount; ++i) rows[i] = zipped[i];
  }
  for (size_t i = 0; i < kCount; ++i) std::memcpy(out + i * out_stride, &rows[i], kVectorBytes);
}

// Rows whose stride is a multiple of 4 KiB share one set of the cache, so they are copied first.
template <typename T>
void TransposeTile(const std::byte* in, int64_t in_stride, std::byte* out, int64_t out_stride) {
  constexpr int64_t kStep = kVectorBytes / sizeof(T);
  std::array<std::byte, kSide<T> * kLineBytes> tile;
  for (int64_t i = 0; i < kSide<T>; ++i) {
    std::memcpy(&tile[i * kLineBytes], in + i * in_stride, kLineBytes);
  }
  for (int64_t column = 0; column < kSide<T>; column += kStep) {
    for (int64_t row = 0; row < kSide<T>; row += kStep) {
      TransposeSquare<T>(&tile[row * kLineBytes + column * sizeof(T)],
                         out + column * out_stride + row * sizeof(T), out_stride);
    }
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
