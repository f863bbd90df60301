#include "kernels/cpu/latent.h"

#include <algorithm>
#include <span>

#include "kernels/arithmetic/latent.h"
#include "kernels/cpu/scratch.h"
#include "kernels/cpu/tasks.h"

namespace assay::cpu {
namespace {

// A task of AppendRows() takes the rows of this many tokens.
constexpr int kWriteTokens = 16;

// More scores than this are made and used in turns.
constexpr int kMaxScores = 1 << 22;

// Every task prepares its queries or gathers its rows anew, which smaller ones would not repay.
constexpr int kMinTaskRows = 2 * kTileKeys;
constexpr int kMinTaskHeads = 4;

}  // namespace

LatentScratch& RowAttender::ScratchOf(int worker) {
  if (scratch_[worker] == nullptr) scratch_[worker] = std::make_unique<LatentScratch>();
  return *scratch_[worker];
}

void RowAttender::Append(const AppendRowsOp& op) {
  const int start = *op.position;
  for (const RowWriter& writer : std::span(op.writers, op.count)) {
    const int first = start / writer.ratio;
    ForEachItem(pool_, (start + op.tokens) / writer.ratio - first,
                DivideUp(kWriteTokens, writer.ratio),
                [&](int row) { kernels_.write_row(op, writer, first + row); });
    // Only now, because these overwrite what the first rows were made of.
    const int kept = writer.ratio > 1 ? std::min(op.tokens, writer.pending_capacity) : 0;
    ForEachItem(pool_, kept, kWriteTokens, [&](int nth) {
      const int64_t token = op.tokens - kept + nth;
      const int64_t slot = (start + token) % writer.pending_capacity;
      std::copy_n(writer.inputs + token * writer.stride(), writer.stride(),
                  writer.pending + slot * writer.stride());
    });
  }
}

void RowAttender::Select(const SelectRowsOp& op) {
  const auto rows_of = [&](int token) {
    const int rows = RowsSeenAt(*op.position + token, op.ratio);
    return rows > op.top_k ? rows : 0;
  };
  if (op.tokens == 0 || rows_of(op.tokens - 1) == 0) return;
  const int stride = RoundUp(rows_of(op.tokens - 1), kTileKeys);
  const int turn = std::clamp(kMaxScores / stride, 1, op.tokens);
  float* scores = Reserve(scores_, size_t{1} * turn * stride);
  for (int first = 0; first < op.tokens; first += turn) {
    const int tokens = std::min(turn, op.tokens - first);
    const int task_rows = RoundUp(DivideUp(stride, DivideUp(pool_.size(), tokens)), kMinTaskRows);
    const int cuts = DivideUp(stride, task_rows);
    pool_.ParallelFor(int64_t{tokens} * cuts, [&](int64_t index, int worker) {
      const int token = first + static_cast<int>(index / cuts);
      const Range rows = Piece(static_cast<int>(index % cuts), task_rows, rows_of(token));
      if (rows.size() <= 0) return;
      kernels_.score_rows(op, token, rows, scores + index / cuts * stride, ScratchOf(worker));
    });
    ForEachItem(pool_, tokens, 1, [&](int nth) {
      const int rows = rows_of(first + nth);
      if (rows > 0) kernels_.choose_rows(op, first + nth, rows, scores + int64_t{nth} * stride);
    });
  }
}

void RowAttender::Attend(const AttendRowsOp& op) {
  if (op.tokens == 0) return;
  const int task_heads = std::min(
      RoundUp(DivideUp(op.heads, DivideUp(pool_.size(), op.tokens)), kMinTaskHeads), kMaxTaskHeads);
  const int cuts = DivideUp(op.heads, task_heads);
  pool_.ParallelFor(int64_t{op.tokens} * cuts, [&](int64_t index, int worker) {
    kernels_.attend_rows(op, static_cast<int>(index / cuts),
                         Piece(static_cast<int>(index % cuts), task_heads, op.heads),
                         ScratchOf(worker));
  });
}

}  // namespace assay::cpu
