#include "tests/kernels/op_cases.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/portable.h"
#include "tests/support/random_weights.h"

namespace assay {
namespace {

// The operands of one case, on a back end.
class Operands {
 public:
  explicit Operands(Backend& backend)
      : backend_(backend), fault_{Copy(std::vector{Fault::kNone}), kTestSite} {}

  Fault fault() const { return fault_; }

  std::byte* Allocate(size_t bytes) {
    return buffers_.emplace_back(backend_.Allocate(bytes).value()).get();
  }

  template <typename T>
  T* Copy(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    std::byte* copy = Allocate(values.size() * sizeof(T));
    backend_.Write(copy, std::as_bytes(std::span(values)));
    return reinterpret_cast<T*>(copy);
  }

  Norm Copy(const HostNorm& norm) {
    return {Copy(norm.weight), Copy(norm.bias), HostNorm::kEpsilon, !norm.bias.empty()};
  }

  Matrix Load(const Matrix& matrix, bool multiplied) {
    LoadedMatrix loaded = backend_.Load(matrix, multiplied).value();
    buffers_.push_back(std::move(loaded.storage));
    return loaded.matrix;
  }

  template <typename T>
  std::vector<T> Read(const T* array, size_t count) {
    std::vector<T> values(count);
    std::memcpy(values.data(), backend_.Read(array, count * sizeof(T)).value().data(),
                count * sizeof(T));
    return values;
  }

  OpResult Result(std::vector<float> values) {
    return {std::move(values), Read(fault_.first, 1)[0]};
  }

 private:
  Backend& backend_;
  std::vector<Buffer> buffers_;
  Fault fault_;
};

}  // namespace

testing::AssertionResult SameBits(const OpResult& actual, const OpResult& expected) {
  if (actual.fault != expected.fault || actual.values.size() != expected.values.size()) {
    return testing::AssertionFailure() << "fault " << actual.fault << ", not " << expected.fault;
  }
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = actual.values.size(); i-- > 0;) {
    if (ToBits(actual.values[i]) == ToBits(expected.values[i])) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << wrong << " of " << actual.values.size() << " differ, first at " << first << ": "
         << actual.values[first] << ", not " << expected.values[first];
}

HostNorm HostNorm::Make(NormKind kind, int size, Random& random) {
  HostNorm norm;
  if (kind != NormKind::kNone) norm.weight = random.Normals(size);
  if (kind == NormKind::kLayer) norm.bias = random.Normals(size);
  return norm;
}

ProjectionCase::ProjectionCase(int tokens, int columns, NormKind norm_kind, Random& random)
    : tokens(tokens),
      columns(columns),
      input(random.Normals(static_cast<size_t>(tokens) * columns)),
      norm(HostNorm::Make(norm_kind, columns, random)) {
  for (size_t i = 0; i < input.size(); i += 101) input[i] *= 8;
}

int ProjectionCase::out_stride() const {
  if (projections.empty()) return 0;
  return projections.back().out_column + projections.back().rows + kGuardColumns;
}

HostProjection& ProjectionCase::Add(TensorType type, int rows, Random& random, Combine combine) {
  const bool shares = combine == Combine::kMultiply && !projections.empty();
  const float deviation = 1 / std::sqrt(static_cast<float>(columns));
  projections.push_back({.type = type,
                         .rows = rows,
                         .weights = RandomWeights(type, int64_t{rows} * columns, deviation, random),
                         .bias = random.Normals(random.Int(0, 1) * rows),
                         .combine = combine,
                         .out_column = shares ? projections.back().out_column : out_stride()});
  old_output = random.Normals(static_cast<size_t>(tokens + 1) * out_stride());
  return projections.back();
}

OpResult ProjectionCase::Run(Backend& backend) const {
  Operands operands(backend);
  float* out = operands.Copy(old_output);
  std::vector<Projection> loaded;
  for (const HostProjection& p : projections) {
    loaded.push_back({operands.Load({p.type, p.rows, columns, p.weights.data()}, true),
                      operands.Copy(p.bias), p.activation, p.combine, out + p.out_column,
                      out_stride()});
  }
  backend.Project({operands.Copy(input), tokens, columns, operands.Copy(norm), operands.fault()},
                  loaded);
  return operands.Result(operands.Read(out, old_output.size()));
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
  for (int i = 0; i < shape.tokens * shape.rope_dimensions / 2; ++i) {
    const float angle = random.Uniform(-4, 4);
    rotations.push_back({std::cos(angle), std::sin(angle)});
  }
  const NormKind kind = shape.head_norms ? NormKind::kRms : NormKind::kNone;
  query_norm = HostNorm::Make(kind, shape.head_size, random);
  key_norm = HostNorm::Make(kind, shape.head_size, random);
}

OpResult AttentionCase::Run(Backend& backend, const std::vector<int>& batches) const {
  Operands operands(backend);
  const size_t out_width = static_cast<size_t>(shape.heads) * shape.head_size;
  const std::vector<float> old_output((shape.tokens + 1) * out_width, -1);
  float* out = operands.Copy(old_output);
  int32_t* position = operands.Copy(std::vector{0});
  const CacheShape cache = {shape.tokens, shape.kv_heads, shape.head_size, shape.fine_values};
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
  op.tokens = shape.tokens;
  op.window = 1;
  backend.Attend(op);

  op.window = shape.window;
  op.scale = scale;
  op.query_norm = operands.Copy(query_norm);
  op.key_norm = operands.Copy(key_norm);
  const float* inputs = operands.Copy(qkv);
  for (int32_t done = 0, call = 0; done < shape.tokens; done += op.tokens, ++call) {
    backend.Write(position, std::as_bytes(std::span(&done, 1)));
    op.tokens = std::min(batches[call % batches.size()], shape.tokens - done);
    op.qkv = inputs + int64_t{done} * qkv_width();
    op.out = out + done * out_width;
    backend.Attend(op);
  }
  return operands.Result(operands.Read(out, old_output.size()));
}

OpResult RunLookups(Backend& backend, const Matrix& table, bool multiplied,
                    const std::vector<int32_t>& ids, int32_t first) {
  Operands operands(backend);
  const std::vector<float> old_output((ids.size() + 1) * table.columns, -1);
  LookupOp op = {.table = operands.Load(table, multiplied),
                 .ids = operands.Copy(ids),
                 .tokens = static_cast<int>(ids.size()),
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

OpResult RunArgmax(Backend& backend, const std::vector<float>& values, int tokens) {
  Operands operands(backend);
  int32_t* out = operands.Copy(std::vector<int32_t>(tokens + 1, -1));
  const int columns = static_cast<int>(values.size()) / tokens;
  backend.Argmax({operands.Copy(values), tokens, columns, out, operands.fault()});
  const std::vector<int32_t> indices = operands.Read(out, tokens + 1);
  return operands.Result({indices.begin(), indices.end()});
}

}  // namespace assay
