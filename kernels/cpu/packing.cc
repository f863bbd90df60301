#include "kernels/cpu/packing.h"

#include <algorithm>
#include <cstring>

#include "kernels/blocks/block_types.h"
#include "kernels/blocks/unpacked.h"
#include "kernels/cpu/prefetcher.h"

namespace assay::cpu {
namespace {

// Writes the fields of one row between those of the panel's other rows.
class RowWriter {
 public:
  RowWriter(std::byte* panel, int panel_rows, int row)
      : next_(panel), rows_(panel_rows), row_(row) {}

  template <typename Field>
  void Put(Field field) {
    std::memcpy(next_ + row_ * sizeof(Field), &field, sizeof(Field));
    next_ += rows_ * sizeof(Field);
  }

  template <Planes kPlanes>
  void PutPlanes(const uint8_t* values) {
    uint32_t words[kPlanes.packed_words()];
    auto* bytes = reinterpret_cast<uint8_t*>(words);
    SetFields<kPlanes.low_bits(), 4 * kPlanes.low_words()>(values, 0, bytes);
    if constexpr (kPlanes.high_bits() > 0) {
      SetFields<kPlanes.high_bits(), 4 * kPlanes.high_words()>(values, kPlanes.low_bits(),
                                                               bytes + 4 * kPlanes.low_words());
    }
    for (const uint32_t word : words) Put(word);
  }

 private:
  std::byte* next_;
  size_t rows_;
  size_t row_;
};

// A copy, because a file promises no alignment.
template <typename Block>
Block BlockAt(const std::byte* blocks, size_t index) {
  Block block;
  std::memcpy(&block, blocks + index * sizeof(Block), sizeof(Block));
  return block;
}

template <typename Block>
void PutLevels(const Block& block, RowWriter& out) {
  constexpr int kSize = Block::kForm.block_size;
  uint8_t levels[kSize];
  // Unrolled, every shift and offset is a constant and the runs vectorize.
#pragma GCC unroll 256
  for (int i = 0; i < kSize; ++i) levels[i] = block.Level(i);
  // Or GCC merges that loop with what follows, and vectorizes neither.
  asm("" : "+m"(levels));
  for (int first = 0; first < kSize; first += kRunSize) {
    out.PutPlanes<Planes{Block::kForm.level_bits, kRunWords}>(&levels[first]);
  }
}

template <typename Block>
void PutCodes(const Block& block, RowWriter& out) {
  constexpr Form kForm = Block::kForm;
  constexpr int kSubs = SubBlocks(kForm);
  constexpr int kOrder[] = {0, 2, 1, 3};
  uint8_t codes[2 * kSubs];
#pragma GCC unroll 16
  for (int i = 0; i < kSubs; ++i) {
    const int sub = i / 4 * 4 + kOrder[i % 4];
    codes[i] = block.Scale(sub) + ScaleBias(kForm);
    if constexpr (kForm.has_min) codes[kSubs + i] = block.Min(sub);
  }
  out.PutPlanes<CodePlanes(kForm)>(codes);
}

// The d of weight `i`.
template <typename Block>
auto PackedD(const Block& block, int i) {
  if constexpr (Block::kForm.mixed) {
    const int byte = block.scales[i / Block::kForm.sub_size];
    return static_cast<uint8_t>((byte & 0x80) | ByteScaleBits(byte & 0x7f) >> 7);
  } else if constexpr (HasByteScales(Block::kForm)) {
    const uint16_t half = StoredD(block, i);
    return static_cast<uint8_t>((half >> 8 & 0x80) | (half >> 7 & 0x7f));
  } else {
    return StoredD(block, i);
  }
}

template <typename Block>
void PackSlice(const std::byte* blocks, int count, RowWriter out) {
  constexpr Form kForm = Block::kForm;
  if constexpr (kForm.family == Family::kFloat) {
    for (int i = 0; i < count; ++i) out.Put(BlockAt<Block>(blocks, i));
  } else if constexpr (kForm.family == Family::kSmallBlock) {
    for (int i = 0; i < count; ++i) {
      const auto block = BlockAt<Block>(blocks, i);
      for (int at = 0; at < kForm.block_size; at += kForm.sub_size) out.Put(PackedD(block, at));
    }
    if constexpr (kForm.has_min) {
      for (int i = 0; i < count; ++i) out.Put(StoredMin(BlockAt<Block>(blocks, i)));
    }
    for (int i = 0; i < count; ++i) PutLevels(BlockAt<Block>(blocks, i), out);
  } else {
    const auto block = BlockAt<Block>(blocks, 0);
    out.Put(StoredD(block, 0));
    if constexpr (kForm.has_min) out.Put(block.dmin);
    PutCodes(block, out);
    PutLevels(block, out);
  }
}

template <typename Block>
__attribute__((flatten)) void PackRows(const Matrix& matrix, int panel_rows, std::byte* panel) {
  constexpr int kSliceBlocks = SliceColumns(Block::kForm.family) / Block::kForm.block_size;
  constexpr size_t kSliceBytes = kSliceBlocks * sizeof(Block);
  const int blocks = matrix.columns / Block::kForm.block_size;
  const int rows = std::min(panel_rows, matrix.rows);
  const size_t slice_bytes =
      PackedRowBytes({matrix.type, 1, SliceColumns(Block::kForm.family)}) * panel_rows;
  Prefetcher ahead(panel);
  ahead.Advance(slice_bytes);
  for (int first = 0; first < blocks; first += kSliceBlocks) {
    std::byte* slice = panel + first / kSliceBlocks * slice_bytes;
    for (int row = 0; row < rows; ++row) {
      const std::byte* source = matrix.file_rows + (int64_t{row} * blocks + first) * sizeof(Block);
      if (first + kSliceBlocks < blocks) Prefetcher(source + kSliceBytes).Advance(kSliceBytes);
      ahead.Advance(slice_bytes / panel_rows);
      PackSlice<Block>(source, std::min(kSliceBlocks, blocks - first),
                       RowWriter(slice, panel_rows, row));
    }
  }
}

}  // namespace

size_t PackedRowBytes(const Matrix& matrix) {
  const Form form = FormOf(matrix.type);
  if (form.family != Family::kFloat) return PackedBytes(form, matrix.columns);
  return RowBytes(matrix.type, RoundUp(matrix.columns, kQuarter));
}

void PackPanel(const Matrix& matrix, int64_t index, int panel_rows, std::byte* panel) {
  const int panels = DivideUp(matrix.rows, panel_rows);
  const int first_row = static_cast<int>(index % panels) * panel_rows;
  const int64_t rows_before = index / panels * matrix.rows + first_row;
  const Matrix rest = {matrix.type, matrix.rows - first_row, matrix.columns,
                       matrix.file_rows + rows_before * RowBytes(matrix.type, matrix.columns)};
  ProductBlocks::Visit(matrix.type, [&](auto tag) {
    PackRows<typename decltype(tag)::Block>(rest, panel_rows, panel);
  });
}

}  // namespace assay::cpu
