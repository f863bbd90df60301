#pragma once

#include <cstddef>
#include <cstdint>

namespace assay {

struct StridedMatrix {
  const std::byte* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;     // In bytes.
  int64_t element_bytes = 0;  // 2 or 4.
};

// Writes the columns of `in` to `out`, one after another. Neither need be aligned.
void Transpose(const StridedMatrix& in, std::byte* out);

}  // namespace assay
