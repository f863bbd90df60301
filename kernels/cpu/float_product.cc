#include "kernels/cpu/float_product.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/range.h"
#include "kernels/cpu/target.h"
#include "kernels/portable.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/float_product.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

using Room = FloatMultiplier::Room;

#if ASSAY_CPU_TARGET

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kTag;
constexpr int kLanes = hn::MaxLanes(kTag);
constexpr int kTileRows = FloatMultiplier::kTileRows;
constexpr int kTurnTerms = FloatMultiplier::kTurnTerms;

// A patch of sums fills the registers, of which AVX2 has half as many.
constexpr int kPatchRows = 6;
constexpr int kPatchVectors = kLanes == 8 ? 2 : 4;
constexpr int kPatchColumns = kPatchVectors * kLanes;

// As [term][row]. What lies past the last row or column is stale, and so are its sums.
void PackLeft(const MultiplyOp& op, Range rows, Range terms, float* HWY_RESTRICT packed) {
  if (op.left_row_stride != 1) {
    for (int m = 0; m < rows.size(); ++m) {
      for (int k = 0; k < terms.size(); ++k)
        packed[k * kTileRows + m] = op.Left(terms.first + k, rows.first + m);
    }
    return;
  }
  for (int k = terms.first; k < terms.end; ++k, packed += kTileRows) {
    const float* from = op.left.values + op.Term(k) * op.left.term_stride + rows.first;
    const float gain = op.gains != nullptr ? op.gains[k] : 1;
    for (int m = 0; m < rows.size(); ++m) packed[m] = from[m] * gain;
  }
}

// As [strip][term][column].
void PackRight(const MultiplyOp& op, Range columns, Range terms, float* packed) {
  const int whole = columns.size() / kPatchColumns * kPatchColumns;
  for (int k = terms.first; k < terms.end; ++k, packed += kPatchColumns) {
    const float* from = op.right.values + op.Term(k) * op.right.term_stride + columns.first;
    for (int n = 0; n < whole; n += kPatchColumns) {
      ASSAY_UNROLLED
      for (int i = 0; i < kPatchColumns; i += kLanes)
        hn::Store(hn::LoadU(kTag, from + n + i), kTag, packed + n * kTurnTerms + i);
    }
    std::copy(from + whole, from + columns.size(), packed + whole * kTurnTerms);
  }
}

HWY_INLINE void AddToPatch(const float* left, const float* right, int terms, bool starts,
                           float* patch) {
  hn::Vec<decltype(kTag)> sums[kPatchRows][kPatchVectors];
  const auto place = [&](int m, int v) {
    return patch + m * FloatMultiplier::kTileColumns + v * kLanes;
  };
  ASSAY_UNROLLED
  for (int m = 0; m < kPatchRows; ++m) {
    ASSAY_UNROLLED
    for (int v = 0; v < kPatchVectors; ++v)
      sums[m][v] = starts ? hn::Zero(kTag) : hn::Load(kTag, place(m, v));
  }
  for (int k = 0; k < terms; ++k, left += kTileRows, right += kPatchColumns) {
    ASSAY_UNROLLED
    for (int m = 0; m < kPatchRows; ++m) {
      ASSAY_UNROLLED
      for (int v = 0; v < kPatchVectors; ++v) {
        sums[m][v] =
            hn::MulAdd(hn::Set(kTag, left[m]), hn::Load(kTag, right + v * kLanes), sums[m][v]);
      }
    }
  }
  ASSAY_UNROLLED
  for (int m = 0; m < kPatchRows; ++m) {
    ASSAY_UNROLLED
    for (int v = 0; v < kPatchVectors; ++v) hn::Store(sums[m][v], kTag, place(m, v));
  }
}

void MultiplyTile(const MultiplyOp& op, Range rows, Range columns, Room& room) {
  for (int turn = 0; turn < std::max(DivideUp(op.depth, kTurnTerms), 1); ++turn) {
    const Range terms = Piece(turn, kTurnTerms, op.depth);
    PackLeft(op, rows, terms, room.left);
    PackRight(op, columns, terms, room.right);
    for (int n = 0; n < columns.size(); n += kPatchColumns) {
      const int end = op.upper ? std::min(rows.end, columns.first + n + kPatchColumns) : rows.end;
      for (int m = 0; rows.first + m < end; m += kPatchRows) {
        AddToPatch(room.left + m, room.right + n * kTurnTerms, terms.size(), turn == 0,
                   &room.sums[m][n]);
      }
    }
  }
  const MultiplyOp own = op;  // The compiler then knows that no output is one of its fields.
  for (int m = rows.first; m < rows.end; ++m) {
    for (int n = own.upper ? std::max(m, columns.first) : columns.first; n < columns.end; ++n)
      own.Finish(m, n, room.sums[m - rows.first][n - columns.first]);
  }
}

#else

// The scalar back end serves such a machine.
void MultiplyTile(const MultiplyOp& /*op*/, Range /*rows*/, Range /*columns*/, Room& /*room*/) {}

#endif

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(MultiplyTile);

void FloatMultiplier::Run(const MultiplyOp& op) {
  rooms_.resize(pool_.size());
  const int across = DivideUp(op.columns, kTileColumns);
  pool_.ParallelFor(int64_t{DivideUp(op.rows, kTileRows)} * across, [&](int64_t task, int worker) {
    const Range rows = Piece(static_cast<int>(task / across), kTileRows, op.rows);
    const Range columns = Piece(static_cast<int>(task % across), kTileColumns, op.columns);
    if (op.upper && columns.end <= rows.first) return;
    HWY_DYNAMIC_DISPATCH(MultiplyTile)(op, rows, columns, rooms_[worker]);
  });
}

}  // namespace assay::cpu
#endif
