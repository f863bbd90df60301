#include "kernels/scalar/streams.h"

#include <array>
#include <vector>

#include "kernels/arithmetic/streams.h"
#include "kernels/scalar/rows.h"

namespace assay::scalar {
namespace {

using PerStream = std::array<float, kMaxStreams>;

float* GainsOf(const MixStreamsOp& op, int64_t token) {
  return op.gains + token * (1 + op.count) * op.count;
}

void Update(const MixStreamsOp& op, int64_t token, float* streams) {
  for (int c = 0; c < op.width; ++c) {
    const float update = op.update[token * op.width + c];
    PerStream old{};
    for (int i = 0; i < op.count; ++i) old[i] = streams[i * op.width + c];
    for (int j = 0; j < op.count; ++j) {
      streams[j * op.width + c] =
          op.first
              ? update
              : UpdatedStream<kMaxStreams>(
                    op.count, update, [&](int i) { return GainsOf(op, token)[i * op.count + j]; },
                    [&](int i) { return old[i]; });
    }
  }
}

float SumProducts(const MixStreamsOp& op, const float* a, const float* b) {
  float total = 0;
  for (int i = 0; i < op.count; ++i, a += op.width, b += op.width) {
    total = SumRow(
        op.width, [&](float sum, size_t c) { return fmaf(a[c], b[c], sum); }, total);
  }
  return total;
}

// `entries` is [source][target].
void Sinkhorn(const MixStreamsOp& op, const float* entries, float* gains) {
  const int n = op.count;
  const auto balance = [&](PerStream& own, const PerStream& others, int own_stride, int stride) {
    for (int i = 0; i < n; ++i) {
      float sum = 0;
      for (int j = 0; j < n; ++j) sum = fmaf(entries[i * own_stride + j * stride], others[j], sum);
      own[i] = Balanced(own[i], sum, op.epsilon);
    }
  };
  PerStream rows;
  rows.fill(1);
  PerStream columns = rows;
  for (int round = 0; round < op.sinkhorn_rounds; ++round) {
    if (round > 0) balance(rows, columns, n, 1);
    balance(columns, rows, 1, n);
  }
  for (int i = 0; i < n * n; ++i) gains[i] = StreamGain(entries[i], rows[i / n], columns[i % n]);
}

void MixToken(const MixStreamsOp& op, int64_t token) {
  const int64_t length = int64_t{op.count} * op.width;
  float* streams = op.streams + token * length;
  Update(op, token, streams);
  std::vector<float> dots(op.mixes());
  for (int row = 0; row < op.mixes(); ++row)
    dots[row] = SumProducts(op, op.weights + row * length, streams);
  PerStream gains{};
  MakeGains(op, token, SumProducts(op, streams, streams), dots, gains);
  for (int c = 0; c < op.width; ++c) {
    float sum = 0;
    for (int i = 0; i < op.count; ++i) sum = fmaf(gains[i], streams[i * op.width + c], sum);
    op.out[token * op.width + c] = sum;
  }
}

}  // namespace

void MakeGains(const MixStreamsOp& op, int64_t token, float squares, std::span<float> dots,
               std::span<float> input_gains) {
  const int n = op.count;
  const RowStatistics statistics = {0, InverseStreamDeviation(op, squares)};
  if (!statistics.finite()) Raise(op.fault);
  const std::span logits = dots.first(op.mixes());
  for (int row = 0; row < op.mixes(); ++row) {
    logits[row] = MixLogit(op, row, dots[row], statistics.inverse_deviation);
  }
  RaiseUnlessFinite(logits, op.fault);
  for (int i = 0; i < n; ++i) input_gains[i] = InputGain(logits[i], op.epsilon);
  if (op.last) return;
  float* gains = GainsOf(op, token);
  for (int i = 0; i < n; ++i) {
    gains[i] = UpdateGain(logits[n + i]);
    SoftmaxOfGains(n, op.epsilon, &logits[size_t{1} * (2 + i) * n]);
  }
  Sinkhorn(op, &logits[size_t{2} * n], gains + n);
}

void MixStreams(const MixStreamsOp& op, ThreadPool& pool) {
  pool.ParallelFor(op.tokens, [&](int64_t token, int /*worker*/) { MixToken(op, token); });
}

}  // namespace assay::scalar
