#include "kernels/scalar/latent.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "kernels/scalar/rows.h"
#include "kernels/scalar/tile.h"

namespace assay::scalar {
namespace {

void Turn(const Rope& rope, int position, bool back, std::span<float> row) {
  const int size = static_cast<int>(row.size());
  for (int i = size - rope.dimensions; i < size; i += 2) {
    TurnPair(*RotationOf(rope, position, size, i), back, row[i], row[i + 1]);
  }
}

void Hadamard(std::span<float> row) {
  for (size_t distance = 1; distance < row.size(); distance *= 2) {
    for (size_t i = 0; i < row.size(); ++i) {
      if ((i & distance) != 0) continue;
      const float other = row[i + distance];
      row[i + distance] = row[i] - other;
      row[i] += other;
    }
  }
  for (float& x : row) x *= HadamardFactor(static_cast<int>(row.size()));
}

void FinishRow(const Rope& rope, int position, Simulation simulation, const Fault& fault,
               std::span<float> row, CachedRow out) {
  Turn(rope, position, false, row);
  Simulate(simulation, rope.dimensions, row);
  RoundRow(row, true, fault, out);
}

void PoolCandidates(const Candidates& candidates, std::span<float> row) {
  for (size_t i = 0; i < row.size(); ++i) {
    const auto gate = [&](int p) { return candidates.Gates(p)[i] + candidates.GateBias(p)[i]; };
    float top = -kInfinity;
    for (int p = candidates.first(); p < candidates.end(); ++p) top = Larger(gate(p), top);
    Pool pool;
    for (int p = candidates.first(); p < candidates.end(); ++p) {
      pool.Add(gate(p), top, candidates.Values(p)[i]);
    }
    row[i] = pool.result();
  }
}

void WriteRow(const AppendRowsOp& op, const RowWriter& writer, int index) {
  std::vector<float> row(writer.rows.size);
  const Candidates candidates(writer, *op.position, index);
  if (writer.ratio > 1) {
    PoolCandidates(candidates, row);
  } else {
    std::copy_n(candidates.Values(index), row.size(), row.begin());
  }
  Normalize(writer.norm, row, op.fault, row.data());
  FinishRow(op.rope, index * writer.ratio, writer.simulation, op.fault, row,
            RowOf(writer.rows, index));
}

void KeepPending(const AppendRowsOp& op, const RowWriter& writer) {
  const int64_t stride = writer.stride();
  for (int token = std::max(0, op.tokens - writer.pending_capacity); token < op.tokens; ++token) {
    std::copy_n(writer.inputs + token * stride, stride,
                writer.pending + (*op.position + token) % writer.pending_capacity * stride);
  }
}

std::vector<float> QueryOf(const float* queries, int64_t index, int size) {
  return {queries + index * size, queries + (index + 1) * size};
}

std::vector<float> IndexScores(const SelectRowsOp& op, int token, int rows) {
  std::vector<std::array<float, kIndexChains>> chains(rows);
  for (int head = 0; head < op.heads; ++head) {
    const int64_t index = int64_t{token} * op.heads + head;
    std::vector<float> values = QueryOf(op.queries, index, op.rows.size);
    LooseRow query;
    FinishRow(op.rope, *op.position + token, op.simulation, op.fault, values, query.row());
    for (int row = 0; row < rows; ++row) {
      float& chain = chains[row][head % kIndexChains];
      chain = AddIndexHead(chain, op.weights[index] * query.step,
                           LimbDot(query.row(), RowOf(op.rows, row), op.rows.size));
    }
  }
  std::vector<float> scores(rows);
  for (int row = 0; row < rows; ++row)
    scores[row] = SumHalves(chains[row]) * *RowOf(op.rows, row).step;
  return scores;
}

void AttendHead(const AttendRowsOp& op, int token, int head) {
  const int size = op.recent.size;
  const int position = *op.position + token;
  const int64_t index = int64_t{token} * op.heads + head;
  std::vector<float> values = QueryOf(op.queries, index, size);
  const RowStatistics statistics = MeasureWithoutWeight(op.epsilon, values, op.fault);
  for (float& x : values) x *= statistics.inverse_deviation;
  LooseRow query;
  FinishRow(op.rope, position, Simulation::kNone, op.fault, values, query.row());

  const VisibleRows visible(op, token, position);
  PartialSum total = {SinkScale(op.sinks[head])};
  for (int tile = 0; tile < visible.tiles(); ++tile) {
    std::vector<CachedRow> rows(visible.CountIn(tile));
    for (int i = 0; i < std::ssize(rows); ++i) rows[i] = visible.At(tile, i);
    total.Add(SumTile(query.row(), op.scale, rows, rows, size), size);
  }
  const std::span out(op.out + index * size, size);
  for (int i = 0; i < size; ++i) out[i] = AttentionOutput(total.sums[i], total.scale);
  Turn(op.rope, position, true, out);
}

}  // namespace

void Simulate(Simulation simulation, int turned, std::span<float> row) {
  if (simulation == Simulation::kNone) return;
  if (simulation == Simulation::kFp8) {
    row = row.first(row.size() - turned);
  } else {
    Hadamard(row);
  }
  const Minifloat format = FormatOf(simulation);
  for (size_t first = 0; first < row.size(); first += format.group) {
    const auto group = row.subspan(first, std::min<size_t>(format.group, row.size() - first));
    const float peak = FromBits(PeakBits(group));
    for (float& x : group) x = format.RoundTrip(x, peak);
  }
}

void AppendRows(const AppendRowsOp& op, ThreadPool& pool) {
  for (const RowWriter& writer : std::span(op.writers, op.count)) {
    const int first = *op.position / writer.ratio;
    const int end = (*op.position + op.tokens) / writer.ratio;
    pool.ParallelFor(end - first, [&](int64_t i, int /*worker*/) {
      WriteRow(op, writer, first + static_cast<int>(i));
    });
    if (writer.ratio > 1) KeepPending(op, writer);
  }
}

void ListBest(std::span<const float> scores, std::span<int32_t> best) {
  std::vector<int32_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::ssize(best);
  std::nth_element(order.begin(), end, order.end(),
                   [&](int32_t a, int32_t b) { return Rank(scores[a], a) > Rank(scores[b], b); });
  std::partial_sort_copy(order.begin(), end, best.begin(), best.end());
}

void SelectRows(const SelectRowsOp& op, ThreadPool& pool) {
  pool.ParallelFor(op.tokens, [&](int64_t index, int /*worker*/) {
    const int token = static_cast<int>(index);
    const int rows = RowsSeenAt(*op.position + token, op.ratio);
    if (rows <= op.top_k) return;
    const std::vector<float> scores = IndexScores(op, token, rows);
    RaiseUnlessFinite(scores, op.fault);
    ListBest(scores, std::span(op.chosen + index * op.top_k, op.top_k));
  });
}

void AttendRows(const AttendRowsOp& op, ThreadPool& pool) {
  pool.ParallelFor(int64_t{op.tokens} * op.heads, [&](int64_t index, int /*worker*/) {
    AttendHead(op, static_cast<int>(index / op.heads), static_cast<int>(index % op.heads));
  });
}

}  // namespace assay::scalar
