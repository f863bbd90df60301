// The operations of DeepSeek V4: attention over cached rows that are both key and value for all
// heads, and a residual of several streams. See ops.h.
//
// Here RoPE turns the last channels of a row, as neighbouring pairs. Sizes are even.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops.h"

namespace assay {

constexpr int kMaxIndexHeads = 96;
constexpr int kMaxIndexSize = 256;
constexpr int kMaxStreams = 8;

// A ring of rounded rows, laid out alike on every back end: see arithmetic/latent.h.
struct RowCache {
  std::byte* data = nullptr;
  int capacity = 0;
  int size = 0;  // Channels, up to kMaxHeadSize.
};

// A round trip through fewer bits, as in the model's training.
enum class Simulation {
  kNone,
  kFp8,          // Of the channels that do not turn.
  kHadamardFp4,  // The size must be a power of two.
};

// Makes a row of each `ratio` tokens: pooled if that is above 1, then normalized and turned.
struct RowWriter {
  const float* inputs = nullptr;  // [tokens][stride()]: values, then gates if it pools.
  int ratio = 1;
  bool overlap = false;              // Values and gates have a first half for the next row.
  const float* gate_bias = nullptr;  // [ratio][width()]
  // A ring of earlier inputs, [pending_capacity][stride()], of at least candidates() positions.
  float* pending = nullptr;
  int pending_capacity = 0;
  Norm norm;
  Simulation simulation = Simulation::kNone;
  RowCache rows;

  constexpr int width() const { return overlap ? 2 * rows.size : rows.size; }
  constexpr int stride() const { return ratio > 1 ? 2 * width() : width(); }
  constexpr int candidates() const { return overlap ? 2 * ratio : ratio; }
};

struct AppendRowsOp {
  static constexpr int kMaxWriters = 3;

  RowWriter writers[kMaxWriters];
  int count = 0;
  int tokens = 0;
  const int32_t* position = nullptr;  // Of the first token.
  Rope rope;
  Fault fault;
};

// For each token that sees more than `top_k` rows, lists the best `top_k` in rising order.
struct SelectRowsOp {
  const float* queries = nullptr;  // [tokens][heads][rows.size]
  const float* weights = nullptr;  // [tokens][heads]
  int tokens = 0;
  const int32_t* position = nullptr;
  int heads = 0;
  Rope rope;
  Simulation simulation = Simulation::kNone;
  RowCache rows;
  int ratio = 1;
  int top_k = 0;
  int32_t* chosen = nullptr;  // [tokens][top_k]
  Fault fault;
};

// Attends to a window of recent rows and to compressed rows, and turns the result back.
struct AttendRowsOp {
  const float* queries = nullptr;  // [tokens][heads][recent.size]
  int tokens = 0;
  const int32_t* position = nullptr;
  int heads = 0;
  float epsilon = 0;  // Of each query's norm, which has no weight.
  float scale = 1;
  Rope rope;
  const float* sinks = nullptr;  // [heads]
  RowCache recent;
  int window = 0;
  RowCache compressed;
  int ratio = 0;  // Zero means that there are no compressed rows.
  // From SelectRowsOp. Without it, all compressed rows are visible.
  const int32_t* chosen = nullptr;
  int top_k = 0;
  float* out = nullptr;  // Like the queries.
  Fault fault;
};

// Hyper-connections: takes the last block's result into the streams, and mixes them into the next
// block's input.
struct MixStreamsOp {
  int tokens = 0;
  int count = 0;
  int width = 0;
  const float* update = nullptr;  // [tokens][width]
  bool first = false;             // Each stream starts as the update.
  bool last = false;              // There is no next update to make gains for.
  float* streams = nullptr;       // [tokens][count][width]
  // [tokens][1 + count][count]: of the update and then of each stream, in each new stream.
  float* gains = nullptr;
  const float* weights = nullptr;  // [mixes()][count][width]
  const float* base = nullptr;     // [mixes()]
  float scales[3] = {};
  float norm_epsilon = 0;
  float epsilon = 0;
  int sinkhorn_rounds = 0;
  float* out = nullptr;  // [tokens][width], apart from the update.
  Fault fault;

  constexpr int mixes() const { return last ? count : count * (2 + count); }
};

}  // namespace assay
