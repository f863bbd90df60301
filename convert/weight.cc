#include "convert/weight.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "convert/transpose.h"
#include "kernels/decode.h"

namespace assay {
namespace {

// Takes mapped pages out of this process. They stay in the system's cache.
void ReleasePages(std::span<const std::byte> bytes) {
  const size_t skew = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data()) - skew, bytes.size() + skew, MADV_DONTNEED);
}

}  // namespace

bool NeedsF32(const TensorInfo& tensor) {
  return tensor.shape.size() == 1 || tensor.name == "position_embd.weight";
}

absl::StatusOr<Weight> Weight::Create(const TensorRule& rule, StoredTensor stored) {
  std::vector<int64_t> expected = rule.shape;
  if (!rule.layout.transposed) std::ranges::reverse(expected);
  if (stored.shape != expected) {
    return InvalidInput("its shape is [%s], but the config gives [%s]",
                        absl::StrJoin(stored.shape, ", "), absl::StrJoin(expected, ", "));
  }
  Weight weight;
  ASSAY_ASSIGN_OR_RETURN(weight.stored_type_, stored.CheckedType());
  weight.info_ = {rule.name, weight.stored_type_, rule.shape};
  weight.line_bytes_ = RowBytes(weight.stored_type_, rule.shape.size() == 1 ? 1 : rule.shape[0]);
  if (NeedsF32(weight.info_)) weight.info_.type = TensorType::kF32;
  weight.stored_ = std::move(stored);
  weight.layout_ = rule.layout;
  return weight;
}

absl::Status Weight::ReadRows(int64_t first_row, std::span<std::byte> out) const {
  if (out.empty()) return absl::OkStatus();
  if (info_.type == stored_type_) return ReadLines(first_row, out);
  std::vector<std::byte> narrow(out.size() / 2);
  ASSAY_RETURN_IF_ERROR(ReadLines(first_row, narrow));
  std::vector<float> wide(out.size() / sizeof(float));
  Decode(stored_type_, narrow.data(), wide);
  std::memcpy(out.data(), wide.data(), out.size());
  return absl::OkStatus();
}

absl::Status Weight::ReadLines(int64_t first, std::span<std::byte> out) const {
  if (layout_.rotary_head_size > 0) return ReadInterleaved(first, out);
  if (!layout_.transposed) return stored_.file->ReadAt(stored_.offset + first * line_bytes_, out);
  ReadTransposed(first, out);
  return absl::OkStatus();
}

absl::Status Weight::ReadInterleaved(int64_t first, std::span<std::byte> out) const {
  // Every other line of a head comes from one run of stored lines, so each run is one read.
  const int64_t head = layout_.rotary_head_size;
  const int64_t end = first + std::ssize(out) / line_bytes_;
  std::vector<std::byte> run;
  for (int64_t start = first / head * head; start < end; start += head) {
    const int64_t from = std::max(first, start);
    const int64_t to = std::min(end, start + head);
    for (int64_t line = from; line < std::min(from + 2, to); ++line) {
      const int64_t count = (to - line + 1) / 2;
      const int64_t stored_line = start + line % 2 * (head / 2) + (line - start) / 2;
      run.resize(count * line_bytes_);
      ASSAY_RETURN_IF_ERROR(stored_.file->ReadAt(stored_.offset + stored_line * line_bytes_, run));
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(&out[(line - first + 2 * i) * line_bytes_], &run[i * line_bytes_], line_bytes_);
      }
    }
  }
  return absl::OkStatus();
}

void Weight::ReadTransposed(int64_t first, std::span<std::byte> out) const {
  // Any slab touches every page of the tensor, so the pages stay mapped until its last one.
  const std::span<const std::byte> stored =
      stored_.file->bytes().subspan(stored_.offset, stored_.bytes);
  const int64_t count = std::ssize(out) / line_bytes_;
  const int64_t element_bytes = RowBytes(stored_type_, 1);
  Transpose({.data = &stored[first * element_bytes],
             .rows = info_.columns(),
             .columns = count,
             .row_stride = info_.rows() * element_bytes,
             .element_bytes = element_bytes},
            out.data());
  if (rows_transposed_->fetch_add(count) % info_.rows() + count >= info_.rows()) {
    ReleasePages(stored);
  }
}

}  // namespace assay
