#include "kernels/cases/op_cases.h"

#include <algorithm>
#include <cmath>

#include "kernels/arithmetic/attention.h"
#include "kernels/arithmetic/mix.h"
#include "kernels/cases/operands.h"
#include "kernels/cases/random_weights.h"
#include "kernels/math/wide.h"
#include "kernels/portable.h"

namespace assay {

HostNorm HostNorm::Make(NormKind kind, int size, Random& random) {
  HostNorm norm;
  if (kind != NormKind::kNone) norm.weight = random.Normals(size);
  if (kind == NormKind::kLayer) norm.bias = random.Normals(size);
  return norm;
}

std::vector<Rotation> RandomRotations(int count, Random& random) {
  std::vector<Rotation> rotations;
  for (int i = 0; i < count; ++i) {
    const auto [sin, cos] = wide::SinCos(random.Uniform(-4, 4));
    rotations.push_back({static_cast<float>(cos), static_cast<float>(sin)});
  }
  return rotations;
}

ProjectionCase::ProjectionCase(int tokens, int columns, NormKind norm_kind, Random& random,
                               const HostRoutes& routes, int stride)
    : tokens(tokens),
      columns(columns),
      stride(stride),
      routes(routes),
      input(random.Normals(static_cast<size_t>(routes.own_inputs ? output_rows() : tokens) *
                           std::max(columns, stride))),
      norm(HostNorm::Make(norm_kind, columns, random)) {
  for (size_t i = 0; i < input.size(); i += 101) input[i] *= 8;
  const size_t width = std::max(columns, stride);
  for (size_t i = 0; i < input.size(); ++i) {
    const int member = routes.own_inputs && !routes.ids.empty() ? routes.ids[i / width] : 0;
    const bool unused = i % width >= static_cast<size_t>(columns);
    if (unused || member < 0 || member >= routes.members) input[i] = __builtin_nanf("");
  }
}

int ProjectionCase::out_stride() const {
  if (projections.empty()) return 0;
  return projections.back().out_column + projections.back().rows + kGuardColumns;
}

HostProjection& ProjectionCase::Add(TensorType type, int rows, Random& random, Combine combine) {
  const bool shares = combine == Combine::kMultiply && !projections.empty();
  const float deviation = 1 / std::sqrt(static_cast<float>(columns));
  const int64_t count = int64_t{routes.members} * rows * columns;
  projections.push_back({.type = type,
                         .rows = rows,
                         .weights = RandomWeights(type, count, deviation, random),
                         .bias = random.Normals(routes.slots > 0 ? 0 : random.Int(0, 1) * rows),
                         .combine = combine,
                         .out_column = shares ? projections.back().out_column : out_stride()});
  for (int member = 0; IsMix(type) && member < routes.members; ++member) {
    projections.back().codebooks.push_back(RandomCodebooks(random));
  }
  old_output = random.Normals(static_cast<size_t>(output_rows() + 1) * out_stride());
  return projections.back();
}

OpResult ProjectionCase::Run(Backend& backend) const {
  Operands operands(backend);
  float* out = operands.Copy(old_output);
  std::vector<Projection> loaded;
  for (const HostProjection& p : projections) {
    std::vector<MixLevels> levels;
    for (const MixCodebooks& books : p.codebooks) levels.push_back(ToMixLevels(p.type, books));
    const Matrix matrix = {p.type,  p.rows,         columns, p.weights.data(),
                           nullptr, routes.members, -1,      operands.Copy(levels)};
    loaded.push_back({operands.Load(matrix, true), operands.Copy(p.bias), p.activation, p.combine,
                      out + p.out_column, out_stride(), p.limit});
  }
  backend.Project({operands.Copy(input),
                   tokens,
                   columns,
                   operands.Copy(norm),
                   operands.fault(),
                   {routes.slots, operands.Copy(routes.ids), routes.own_inputs},
                   stride},
                  loaded);
  return operands.Result(operands.Read(out, old_output.size()));
}

std::ostream& operator<<(std::ostream& stream, const AttentionShape& shape) {
  return stream << shape.tokens << " tokens, " << shape.heads << "/" << shape.kv_heads
                << " heads of " << shape.head_size << ", window " << shape.window << ", fine "
                << shape.fine_values << ", value norms " << shape.value_norms;
}

AttentionCase::AttentionCase(const AttentionShape& shape, Random& random)
    : shape(shape),
      scale(1 / std::sqrt(static_cast<float>(shape.head_size))),
      qkv(random.Normals(static_cast<size_t>(shape.tokens) * qkv_width())) {
  constexpr float kQuerySpreads[] = {0.2F, 1, 3, 9, 60};
  const int heads = shape.heads + 2 * shape.kv_heads;
  for (size_t i = 0; i < qkv.size(); ++i) {
    const size_t row = i / shape.head_size;
    const int head = static_cast<int>(row % heads);
    const bool is_value = head >= shape.heads + shape.kv_heads;
    if (head < shape.heads) qkv[i] *= kQuerySpreads[row / heads % 5];
    if (head >= shape.heads && !is_value && i % shape.head_size % 50 == 7) qkv[i] += 12;
    if (is_value) qkv[i] *= row < static_cast<size_t>(heads) ? 0.01F : 1.0F + row % 3;
    if (row % 211 == 210) qkv[i] = 0;
  }
  rotations = RandomRotations(shape.tokens * shape.rope_dimensions / 2, random);
  const NormKind kind = shape.head_norms ? NormKind::kRms : NormKind::kNone;
  query_norm = HostNorm::Make(kind, shape.head_size, random);
  key_norm = HostNorm::Make(kind, shape.head_size, random);
  if (shape.value_norms) value_norm = HostNorm::Make(NormKind::kRms, shape.head_size, random);
}

OpResult AttentionCase::Run(Backend& backend, const std::vector<int>& batches) const {
  Operands operands(backend);
  const size_t out_width = static_cast<size_t>(shape.heads) * shape.head_size;
  const std::vector<float> old_output((shape.tokens + 1) * out_width, -1);
  float* out = operands.Copy(old_output);
  int32_t* position = operands.Copy(std::vector{0});
  const int seen = shape.window + std::ranges::max(batches) - 1;
  const int capacity = shape.ring ? RoundUp(seen, kTileKeys) + kTileKeys : shape.tokens;
  const CacheShape cache = {capacity, shape.kv_heads, shape.head_size, shape.fine_values};
  AttentionOp op = {
      .position = position,
      .heads = shape.heads,
      .scale = 1e-20F,
      .rope = {operands.Copy(rotations), shape.rope_dimensions, shape.rope_adjacent},
      .shape = cache,
      .cache = operands.Allocate(backend.CacheBytes(cache)),
      .out = out,
      .fault = operands.fault(),
  };

  // As after a rewind: later positions hold keys and values that would swamp the real ones.
  std::vector<float> stale = qkv;
  for (float& value : stale) value *= -1e6F;
  op.qkv = operands.Copy(stale);
  op.tokens = shape.ring ? std::min(capacity - kTileKeys, shape.tokens) : shape.tokens;
  op.window = 1;
  backend.Attend(op);

  op.window = shape.window;
  op.scale = scale;
  op.query_norm = operands.Copy(query_norm);
  op.key_norm = operands.Copy(key_norm);
  op.value_norm = operands.Copy(value_norm);
  const float* inputs = operands.Copy(qkv);
  const float* queries = operands.Copy(later_queries);
  for (int32_t done = 0, call = 0; done < shape.tokens; done += op.tokens, ++call) {
    operands.Set(position, done);
    op.tokens = std::min(batches[call % batches.size()], shape.tokens - done);
    op.qkv = inputs + int64_t{done} * qkv_width();
    op.out = out + done * out_width;
    backend.Attend(op);
    if (queries == nullptr) continue;
    AttentionOp later = op;
    later.appends = false;
    later.qkv = queries + done * out_width;
    backend.Attend(later);
  }
  return operands.Result(operands.Read(out, old_output.size()));
}

OpResult RunLookups(Backend& backend, const Matrix& table, bool multiplied,
                    const std::vector<int32_t>& ids, int32_t first, float scale) {
  Operands operands(backend);
  const std::vector<float> old_output((ids.size() + 1) * table.columns, -1);
  LookupOp op = {.table = operands.Load(table, multiplied),
                 .ids = operands.Copy(ids),
                 .tokens = static_cast<int>(ids.size()),
                 .scale = scale,
                 .out = operands.Copy(old_output)};
  backend.Lookup(op);
  std::vector<float> values = operands.Read(op.out, old_output.size());
  op.ids = operands.Copy(std::vector{first});
  op.consecutive = true;
  op.combine = Combine::kAdd;
  backend.Lookup(op);
  std::ranges::copy(operands.Read(op.out, old_output.size()), std::back_inserter(values));
  return operands.Result(values);
}

OpResult RunNormalize(Backend& backend, NormalizeOp op, const ProjectionCase& rows,
                      const std::vector<float>& old_output) {
  Operands operands(backend);
  op.input = {operands.Copy(rows.input), rows.tokens, rows.columns, operands.Copy(rows.norm),
              operands.fault(),          {},          rows.stride};
  op.out = operands.Copy(old_output);
  backend.Normalize(op);
  return operands.Result(operands.Read(op.out, old_output.size()));
}

OpResult RunArgmax(Backend& backend, const std::vector<float>& values, int tokens) {
  Operands operands(backend);
  int32_t* out = operands.Copy(std::vector<int32_t>(tokens + 1, -1));
  const int columns = static_cast<int>(values.size()) / tokens;
  backend.Argmax({operands.Copy(values), tokens, columns, out, operands.fault()});
  const std::vector<int32_t> indices = operands.Read(out, tokens + 1);
  return operands.Result({indices.begin(), indices.end()});
}

}  // namespace assay
