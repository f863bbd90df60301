#include "kernels/cases/latent_cases.h"

#include <algorithm>
#include <cmath>

#include "kernels/arithmetic/latent.h"
#include "kernels/cases/operands.h"

namespace assay {
namespace {

HostWriter NewWriter(const LatentShape& shape, int ratio, int size, Simulation simulation,
                     Random& random) {
  RowWriter writer = {.ratio = ratio,
                      .overlap = ratio > 1 && shape.overlap,
                      .simulation = shape.simulates ? simulation : Simulation::kNone,
                      .rows = {nullptr, DivideUp(shape.tokens, ratio), size}};
  writer.pending_capacity = ratio > 1 ? writer.candidates() + shape.spare_pending : 0;
  HostWriter host = {writer, random.Normals(size_t{1} * shape.tokens * writer.stride()),
                     random.Normals(ratio > 1 ? ratio * writer.width() : 0),
                     HostNorm::Make(NormKind::kRms, size, random)};
  for (size_t i = 0; i < host.inputs.size(); ++i) {
    if (i % 97 == 0) host.inputs[i] *= 9;
    if (i / writer.stride() % 53 == 52) host.inputs[i] = 0;
  }
  return host;
}

RowWriter Place(const HostWriter& host, int capacity, Operands& operands) {
  RowWriter writer = host.writer;
  writer.inputs = operands.Copy(host.inputs);
  writer.gate_bias = operands.Copy(host.gate_bias);
  writer.pending = operands.Copy(
      std::vector(size_t{1} * writer.pending_capacity * writer.stride(), __builtin_nanf("")));
  writer.norm = operands.Copy(host.norm);
  writer.rows.capacity = std::min(writer.rows.capacity, capacity);
  writer.rows.data = operands.Allocate(RowCacheBytes(writer.rows.capacity, writer.rows.size));
  return writer;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const LatentShape& shape) {
  return stream << "tokens " << shape.first_query << " to " << shape.tokens << ", " << shape.heads
                << " heads of " << shape.size << ", rope " << shape.rope_dimensions << ", window "
                << shape.window << ", ratio " << shape.ratio << ", overlap " << shape.overlap
                << ", index " << shape.index_heads << " x " << shape.index_size << ", top "
                << shape.top_k << ", simulates " << shape.simulates << " (outputs end at "
                << int64_t{shape.queries() + 1} * shape.heads * shape.size << ", then "
                << (shape.queries() + 1) * shape.top_k << " choices, then caches)";
}

LatentCase::LatentCase(const LatentShape& shape, Random& random)
    : shape(shape),
      scale(1 / std::sqrt(static_cast<float>(shape.size))),
      rotations(RandomRotations(shape.tokens * shape.rope_dimensions / 2, random)),
      queries(random.Normals(size_t{1} * shape.queries() * shape.heads * shape.size)),
      sinks(random.Normals(shape.heads, 4)),
      index_queries(
          random.Normals(size_t{1} * shape.queries() * shape.index_heads * shape.index_size)),
      index_weights(random.Normals(size_t{1} * shape.queries() * shape.index_heads)) {
  scale *= random.Uniform(0.5F, 6);
  writers.push_back(NewWriter(shape, 1, shape.size, Simulation::kFp8, random));
  if (shape.ratio == 0) return;
  writers.push_back(NewWriter(shape, shape.ratio, shape.size, Simulation::kFp8, random));
  if (shape.index_heads == 0) return;
  writers.push_back(
      NewWriter(shape, shape.ratio, shape.index_size, Simulation::kHadamardFp4, random));
}

void LatentCase::TieTheIndex() {
  std::ranges::fill(rotations, Rotation{1, 0});
  std::vector<float>& inputs = writers[kIndex].inputs;
  const size_t period = size_t{3} * shape.ratio * writers[kIndex].writer.stride();
  for (size_t i = period; i < inputs.size(); ++i) inputs[i] = inputs[i - period];
  for (size_t i = 0; i < index_weights.size(); ++i) {
    if (i / shape.index_heads % 5 == 0) index_weights[i] *= 0;
  }
}

OpResult LatentCase::Run(Backend& backend, const std::vector<int>& batches) const {
  Operands operands(backend);
  int32_t* position = operands.Copy(std::vector{0});
  const Rope rope = {operands.Copy(rotations), shape.rope_dimensions, true};
  AppendRowsOp whole = {.position = position, .rope = rope, .fault = operands.fault()};
  for (const HostWriter& host : writers) {
    const int ring = shape.window + std::ranges::max(batches) - 1;
    whole.writers[whole.count] = Place(host, whole.count == kRecent ? ring : INT32_MAX, operands);
    ++whole.count;
  }
  const size_t width = size_t{1} * shape.heads * shape.size;
  const size_t rows = shape.queries() + 1;
  float* out = operands.Copy(std::vector<float>(rows * width, -1));
  int32_t* chosen = operands.Copy(std::vector<int32_t>(rows * shape.top_k, -1));
  const float* all_queries = operands.Copy(queries);
  const float* all_index_queries = operands.Copy(index_queries);
  const float* all_index_weights = operands.Copy(index_weights);
  const float* all_sinks = operands.Copy(sinks);

  for (int done = 0, call = 0, count = 0; done < shape.tokens; done += count, ++call) {
    count = std::min(batches[call % batches.size()], shape.tokens - done);
    AppendRowsOp append = whole;
    append.tokens = count;
    for (RowWriter& writer : std::span(append.writers, append.count)) {
      writer.inputs += int64_t{done} * writer.stride();
    }
    operands.Set(position, done);
    backend.AppendRows(append);

    const int first = std::max(done, shape.first_query);
    const int tokens = done + count - first;
    if (tokens <= 0) continue;
    operands.Set(position, first);
    const int64_t row = first - shape.first_query;
    int32_t* choices = shape.index_heads > 0 ? chosen + row * shape.top_k : nullptr;
    if (choices != nullptr) {
      backend.SelectRows({all_index_queries + row * shape.index_heads * shape.index_size,
                          all_index_weights + row * shape.index_heads, tokens, position,
                          shape.index_heads, rope, whole.writers[kIndex].simulation,
                          whole.writers[kIndex].rows, shape.ratio, shape.top_k, choices,
                          operands.fault()});
    }
    backend.AttendRows({all_queries + row * width, tokens, position, shape.heads, kEpsilon, scale,
                        rope, all_sinks, whole.writers[kRecent].rows, shape.window,
                        whole.writers[kCompressed].rows, shape.ratio, choices, shape.top_k,
                        out + row * width, operands.fault()});
  }
  std::vector<float> values = operands.Read(out, rows * width);
  operands.Collect(chosen, rows * shape.top_k, values);
  for (int i = kCompressed; i < whole.count; ++i) {
    const RowCache& cache = whole.writers[i].rows;
    operands.Collect(reinterpret_cast<const int8_t*>(cache.data),
                     RowCacheBytes(cache.capacity, cache.size), values);
  }
  return operands.Result(values);
}

StreamsCase::StreamsCase(int tokens, int count, int width, Random& random)
    : op{.tokens = tokens,
         .count = count,
         .width = width,
         .scales = {random.Uniform(0.1F, 2), random.Uniform(0.1F, 2), random.Uniform(0.1F, 4)},
         .norm_epsilon = 1e-5F,
         .epsilon = 1e-6F,
         .sinkhorn_rounds = random.Int(0, 1) == 0 ? 20 : static_cast<int>(random.Int(1, 3))} {
  const size_t length = size_t{1} * count * width;
  for (int call = 0; call < kCalls; ++call) {
    const size_t mixes = call + 1 == kCalls ? count : op.mixes();
    updates[call] = random.Normals(size_t{1} * tokens * width);
    weights[call] = random.Normals(mixes * length, 1 / std::sqrt(static_cast<float>(length)));
    bases[call] = random.Normals(mixes);
  }
}

OpResult StreamsCase::Run(Backend& backend) const {
  Operands operands(backend);
  const size_t rows = op.tokens + 1;
  const size_t gains = rows * (1 + op.count) * op.count;
  MixStreamsOp mix = op;
  mix.streams = operands.Copy(std::vector(rows * op.count * op.width, kInfinity));
  mix.gains = operands.Copy(std::vector(gains, kInfinity));
  mix.out = operands.Copy(std::vector(rows * op.width, kInfinity));
  mix.fault = operands.fault();
  std::vector<float> values;
  for (int call = 0; call < kCalls; ++call) {
    mix.first = call == 0;
    mix.last = call + 1 == kCalls;
    mix.update = operands.Copy(updates[call]);
    mix.weights = operands.Copy(weights[call]);
    mix.base = operands.Copy(bases[call]);
    backend.MixStreams(mix);
    operands.Collect(mix.out, rows * op.width, values);
    operands.Collect(mix.streams, rows * op.count * op.width, values);
    operands.Collect(mix.gains, gains, values);
  }
  return operands.Result(values);
}

}  // namespace assay
