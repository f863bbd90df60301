// Seeded cases of DeepSeek V4's operations. See op_cases.h.
#pragma once

#include <ostream>
#include <vector>

#include "kernels/cases/op_cases.h"

namespace assay {

struct LatentShape {
  int tokens = 0;
  int first_query = 0;  // Earlier tokens only fill the caches.
  int heads = 1;
  int size = 64;
  int rope_dimensions = 0;
  int window = 8;
  int ratio = 0;  // Zero means no compressed rows.
  bool overlap = false;
  int index_heads = 0;  // Zero means no index.
  int index_size = 32;
  int top_k = 0;
  bool simulates = false;
  int spare_pending = 0;

  int queries() const { return tokens - first_query; }
};

std::ostream& operator<<(std::ostream& stream, const LatentShape& shape);

struct HostWriter {
  RowWriter writer;  // Without its arrays.
  std::vector<float> inputs, gate_bias;
  HostNorm norm;
};

// One layer's AppendRows(), SelectRows() and AttendRows().
struct LatentCase {
  static constexpr float kEpsilon = 1e-6F;
  enum Writer { kRecent, kCompressed, kIndex };

  LatentShape shape;
  float scale = 0;
  std::vector<HostWriter> writers;
  std::vector<Rotation> rotations;
  std::vector<float> queries, sinks, index_queries, index_weights;

  LatentCase(const LatentShape& shape, Random& random);

  // Makes the index's rows repeat, and some tokens score them all zero.
  void TieTheIndex();

  // Takes batches of the given sizes, over and over. The result has [queries() + 1] rows of
  // outputs, as many of chosen rows, and then each compressed cache's bytes.
  OpResult Run(Backend& backend, const std::vector<int>& batches) const;
};

// Three calls of MixStreams(): the first of a model, one in the middle, and the last.
struct StreamsCase {
  static constexpr int kCalls = 3;

  MixStreamsOp op;  // Without its arrays.
  std::vector<float> updates[kCalls], weights[kCalls], bases[kCalls];

  StreamsCase(int tokens, int count, int width, Random& random);

  // For each call the output, the streams and the gains, each with a guard token.
  OpResult Run(Backend& backend) const;
};

}  // namespace assay
