#include "kernels/cpu/attention.h"

#include <algorithm>

namespace assay::cpu {
namespace {

// The keys of this many positions fill whole cache lines.
constexpr int kAppendTokens = 32;

// With fewer blocks for each thread, stretches are worth their second round.
constexpr int kBlocksPerThread = 4;
// Some 70 MB. It takes dozens of blocks to need more.
constexpr size_t kMaxPartialSums = size_t{1} << 16;

}  // namespace

class Attender::Blocks {
 public:
  explicit Blocks(const AttentionOp& op)
      : rows_(op.tokens * GroupSize(op)),
        per_head_(DivideUp(rows_, QueryBlock::kMaxRows)),
        count_(per_head_ * op.shape.kv_heads),
        appends_(op.appends && per_head_ == 1 && op.tokens == 1) {}

  int count() const { return count_; }
  size_t sums_per_stretch() const {
    return size_t{1} * count_ * std::min(rows_, QueryBlock::kMaxRows);
  }
  Range all_rows() const { return {0, rows_}; }

  // Whether only one task of each head sees the new key, which can then append it without a round
  // of its own.
  bool appends() const { return appends_; }

  // Late queries see the most keys, so they go first.
  QueryBlock operator[](int64_t index) const {
    const int piece = per_head_ - 1 - static_cast<int>(index % per_head_);
    return {static_cast<int>(index / per_head_), Piece(piece, QueryBlock::kMaxRows, rows_)};
  }

 private:
  int rows_;
  int per_head_;
  int count_;
  bool appends_;
};

void Attender::Run(const AttentionOp& op) {
  if (op.tokens == 0) return;
  const Blocks blocks(op);
  if (op.appends && !blocks.appends()) Append(op);
  const int stretches = StretchesOf(KeysOfRows(op, blocks.all_rows())).size();
  if (stretches > 1 && pool_.size() > 1 && blocks.count() < kBlocksPerThread * pool_.size() &&
      stretches * blocks.sums_per_stretch() <= kMaxPartialSums) {
    return AttendByStretch(op, blocks, stretches);
  }
  pool_.ParallelFor(blocks.count(), [&](int64_t index, int /*worker*/) {
    if (blocks.appends()) kernels_.append(op, blocks[index].kv_head, {0, 1});
    kernels_.attend(op, blocks[index]);
  });
}

void Attender::Append(const AttentionOp& op) {
  const int lead = *op.position % kAppendTokens;
  const int64_t pieces = DivideUp(lead + op.tokens, kAppendTokens);
  pool_.ParallelFor(pieces * op.shape.kv_heads, [&](int64_t index, int /*worker*/) {
    const Range piece = Piece(static_cast<int>(index % pieces), kAppendTokens, lead + op.tokens);
    kernels_.append(op, static_cast<int>(index / pieces),
                    {std::max(piece.first - lead, 0), piece.end - lead});
  });
}

void Attender::AttendByStretch(const AttentionOp& op, const Blocks& blocks, int stretches) {
  // Sized for a full cache, so that it need not grow with the position.
  const size_t most = (DivideUp(op.shape.capacity, kStretchKeys) + 1) * blocks.sums_per_stretch();
  sums_.resize(std::max(sums_.size(), std::min(most, kMaxPartialSums)));
  const size_t per_block = stretches * blocks.sums_per_stretch() / blocks.count();
  pool_.ParallelFor(int64_t{blocks.count()} * stretches, [&](int64_t index, int /*worker*/) {
    const int64_t number = index % blocks.count();
    const int64_t nth = index / blocks.count();
    const QueryBlock block = blocks[number];
    const Range own = StretchesOf(KeysOfRows(op, block.rows));
    if (nth >= own.size()) return;
    if (blocks.appends() && nth + 1 == own.size()) kernels_.append(op, block.kv_head, {0, 1});
    kernels_.sum_stretch(op, block, own.first + static_cast<int>(nth),
                         &sums_[number * per_block + nth * block.rows.size()]);
  });
  pool_.ParallelFor(blocks.count(), [&](int64_t number, int /*worker*/) {
    kernels_.add_stretches(op, blocks[number], &sums_[number * per_block]);
  });
}

}  // namespace assay::cpu
