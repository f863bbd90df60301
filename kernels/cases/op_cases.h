// The catalogue of operations: seeded cases that run on any back end, for the tests and for
// `gguf-verify selftest`. Their inputs are the same bits on every machine. If a device fails, a run
// throws absl::BadStatusOrAccess.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <vector>

#include "base/random.h"
#include "gguf/mix_codebooks.h"
#include "kernels/backend.h"

namespace assay {

struct OpResult {
  std::vector<float> values;  // With the guard values around and between the outputs.
  int32_t fault = Fault::kNone;
};

constexpr int32_t kTestSite = 7;

enum class NormKind { kNone, kRms, kLayer };

struct HostNorm {
  std::vector<float> weight, bias;
  static constexpr float kEpsilon = 1e-5F;

  static HostNorm Make(NormKind kind, int size, Random& random);
};

std::vector<Rotation> RandomRotations(int count, Random& random);

struct HostProjection {
  TensorType type = TensorType::kF32;
  int rows = 0;
  std::vector<std::byte> weights;
  std::vector<float> bias;
  Activation activation = Activation::kNone;
  Combine combine = Combine::kReplace;
  int out_column = 0;
  float limit = 0.75F;
  std::vector<MixCodebooks> codebooks;  // Types 105 and 106: one for each member.
};

struct HostRoutes {
  int members = 1;
  int slots = 0;
  std::vector<int32_t> ids;
  bool own_inputs = false;
};

struct ProjectionCase {
  static constexpr int kGuardColumns = 3;

  int tokens = 0;
  int columns = 0;
  int stride = 0;
  HostRoutes routes;
  std::vector<float> input;  // NaN wherever nothing may look.
  HostNorm norm;
  std::vector<HostProjection> projections;
  std::vector<float> old_output;  // [output_rows() + 1][out_stride()]

  ProjectionCase(int tokens, int columns, NormKind norm_kind, Random& random,
                 const HostRoutes& routes = {}, int stride = 0);

  int output_rows() const { return tokens * std::max(1, routes.slots); }
  int out_stride() const;

  // A projection that multiplies shares the output of the one before. Others lie side by side.
  HostProjection& Add(TensorType type, int rows, Random& random,
                      Combine combine = Combine::kReplace);

  OpResult Run(Backend& backend) const;
};

struct AttentionShape {
  int tokens = 0;
  int heads = 1;
  int kv_heads = 1;
  int head_size = 64;
  int window = 0;
  int rope_dimensions = 0;
  bool rope_adjacent = false;
  bool head_norms = false;
  bool fine_values = false;
  bool value_norms = false;
  bool ring = false;  // The cache is as short as the window and the batches allow.
};

std::ostream& operator<<(std::ostream& stream, const AttentionShape& shape);

struct AttentionCase {
  AttentionShape shape;
  float scale = 0;
  std::vector<float> qkv;
  std::vector<Rotation> rotations;
  HostNorm query_norm, key_norm, value_norm;
  // If there are any, they attend after each batch without appending, and make the result.
  std::vector<float> later_queries;

  // Logits run from flat to sharp, with outlier channels, zero rows and a sink token.
  AttentionCase(const AttentionShape& shape, Random& random);

  int qkv_width() const { return (shape.heads + 2 * shape.kv_heads) * shape.head_size; }

  // Attends in batches of the given sizes, over and over. The cache starts full of other keys.
  OpResult Run(Backend& backend, const std::vector<int>& batches) const;
};

// Rows `ids` of the table, added to rows `first` onwards.
OpResult RunLookups(Backend& backend, const Matrix& table, bool multiplied,
                    const std::vector<int32_t>& ids, int32_t first, float scale = 1);

// `op` gives all but the input and the output.
OpResult RunNormalize(Backend& backend, NormalizeOp op, const ProjectionCase& rows,
                      const std::vector<float>& old_output);

// The indices, as floats.
OpResult RunArgmax(Backend& backend, const std::vector<float>& values, int tokens);

}  // namespace assay
