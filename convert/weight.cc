#include "convert/weight.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/status.h"
#include "convert/transpose.h"

namespace assay {
namespace {

// Takes mapped pages out of this process. They stay in the system's cache.
void ReleasePages(std::span<const std::byte> bytes) {
  const size_t skew = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data()) - skew, bytes.size() + skew, MADV_DONTNEED);
}

}  // namespace

bool NeedsF32(const TensorInfo& tensor) {
  constexpr const char* kEndings[] = {"position_embd.weight", "ffn_gate_inp.weight", "_fn.weight",
                                      "_ape.weight"};
  return tensor.shape.size() == 1 ||
         std::ranges::any_of(kEndings, [&](const char* end) { return tensor.name.ends_with(end); });
}

absl::StatusOr<Weight> Weight::Create(const TensorRule& rule, std::vector<StoredRows> parts,
                                      bool fused) {
  if (rule.layout.transposed && parts[0].plain() == nullptr) {
    return InvalidInput("a transposed matrix must be F32, F16 or BF16");
  }
  Weight weight;
  const TensorType type = parts[0].type();
  weight.info_ = {rule.name, type, rule.shape};
  const bool alike = std::ranges::count(parts, type, &StoredRows::type) == std::ssize(parts);
  if (!alike || NeedsF32(weight.info_)) weight.info_.type = TensorType::kF32;
  weight.line_bytes_ = RowBytes(weight.info_.type, rule.shape.size() == 1 ? 1 : rule.shape[0]);
  weight.parts_ = std::move(parts);
  weight.layout_ = rule.layout;
  if (fused) weight.fused_ = rule.fused;
  return weight;
}

absl::Status Weight::ReadRows(int64_t first_row, std::span<std::byte> out) const {
  if (out.empty()) return absl::OkStatus();
  if (info_.shape.size() == 3) return ReadExperts(first_row, out);
  if (layout_.rotary_head_size > 0) return ReadInterleaved(first_row, out);
  if (!layout_.transposed) return parts_[0].Read(first_row, info_.type, out);
  ReadTransposed(first_row, out);
  return absl::OkStatus();
}

absl::Status Weight::ReadExperts(int64_t first, std::span<std::byte> out) const {
  const int64_t rows = info_.shape[1];
  const bool fused = !fused_.stored_name.empty();
  while (!out.empty()) {
    const int64_t expert = first / rows;
    const int64_t count = std::min(rows - first % rows, std::ssize(out) / line_bytes_);
    const int64_t start = fused ? (expert * fused_.shares + fused_.share) * rows : 0;
    ASSAY_RETURN_IF_ERROR(parts_[fused ? 0 : expert].Read(start + first % rows, info_.type,
                                                          out.first(count * line_bytes_)));
    first += count;
    out = out.subspan(count * line_bytes_);
  }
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
      ASSAY_RETURN_IF_ERROR(parts_[0].Read(stored_line, info_.type, run));
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(&out[(line - first + 2 * i) * line_bytes_], &run[i * line_bytes_], line_bytes_);
      }
    }
  }
  return absl::OkStatus();
}

void Weight::ReadTransposed(int64_t first, std::span<std::byte> out) const {
  // Any slab touches every page of the tensor, so the pages stay mapped until its last one.
  const StoredTensor& tensor = *parts_[0].plain();
  const auto stored = tensor.file->bytes().subspan(tensor.offset, tensor.bytes);
  const int64_t count = std::ssize(out) / line_bytes_;
  const int64_t element_bytes = tensor.element_bytes();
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
