#include "kernels/cpu/projection.h"

#include <algorithm>

#include "kernels/blocks/block_types.h"

namespace assay::cpu {
namespace {

// More tokens go in turns, so that their prepared input stays in the last cache.
constexpr int kBatchTokens = 512;
constexpr int kPrepareTokens = 8;

// Unpacking a panel costs about as much as a tile of tokens.
constexpr int kMinTaskTokens = 32;

// Tasks shorter than this many products of a weight and a token would keep restarting the stream
// from memory. Longer ones are cut until each thread has a few, in case one thread is held up.
constexpr int64_t kMinTaskProducts = 1 << 19;
constexpr int kTasksPerThread = 16;

template <typename Input>
Input* Reserve(std::vector<Input>& inputs, size_t count) {
  if (inputs.size() < count) inputs.resize(count);
  return inputs.data();
}

}  // namespace

Projector::Projector(const ProductKernels& kernels, ThreadPool& pool)
    : kernels_(kernels), pool_(pool), sums_(new PanelSums[pool.size()]) {}

void Projector::Run(const ProjectionInput& input, std::span<const Projection> projections) {
  for (int first = 0; first < input.tokens; first += kBatchTokens) {
    ProjectionInput batch = input;
    batch.values = input.Row(first);
    batch.tokens = std::min(kBatchTokens, input.tokens - first);
    RunBatch(batch, projections, first);
  }
}

int Projector::Panels(const Projection& projection) const {
  return DivideUp(projection.matrix.rows, kernels_.panel_rows);
}

PreparedInput Projector::Prepare(const ProjectionInput& input,
                                 std::span<const Projection> projections) {
  PreparedInput prepared = {.stride = input.tokens};
  for (const Projection& projection : projections) {
    const Family family = FormOf(projection.matrix.type).family;
    const size_t count =
        DivideUp(input.columns, SliceColumns(family)) * prepared.stride + kTileTokens;
    if (family == Family::kFloat) prepared.floats = Reserve(floats_, count);
    if (family == Family::kSmallBlock) prepared.small_blocks = Reserve(small_blocks_, count);
    if (family == Family::kSuperBlock) prepared.super_blocks = Reserve(super_blocks_, count);
  }
  pool_.ParallelFor(DivideUp(input.tokens, kPrepareTokens), [&](int64_t index, int /*worker*/) {
    const Range tokens = Piece(static_cast<int>(index), kPrepareTokens, input.tokens);
    for (int token = tokens.first; token < tokens.end; ++token) {
      kernels_.prepare(input, token, prepared);
    }
  });
  return prepared;
}

void Projector::PlanTasks(int tokens, std::span<const Projection> projections) {
  // First one task for each output, and then its pieces.
  tasks_.clear();
  int64_t products = 0;
  for (const Projection& projection : projections) {
    products += int64_t{projection.matrix.rows} * projection.matrix.columns * tokens;
    auto output = std::ranges::find(tasks_, projection.out, &Task::out);
    if (output == tasks_.end()) output = tasks_.insert(output, {projection.out});
    output->panels.end = std::max(output->panels.end, Panels(projection));
  }
  const int outputs = static_cast<int>(tasks_.size());
  int panels = 0;
  for (const Task& output : tasks_) panels += output.panels.end;
  if (panels == 0) return tasks_.clear();

  const int threads = pool_.size();
  const int wanted = threads * static_cast<int>(std::clamp<int64_t>(
                                   products / kMinTaskProducts / threads, 1, kTasksPerThread));
  const int token_cuts = std::max(DivideUp(tokens, kMaxTaskTokens),
                                  std::min(DivideUp(4 * threads, panels), tokens / kMinTaskTokens));
  const int task_tokens = RoundUp(DivideUp(tokens, token_cuts), kTileTokens);
  const int task_panels = DivideUp(panels, DivideUp(wanted, token_cuts));
  for (int cut = 0; cut * task_tokens < tokens; ++cut) {
    for (int i = 0; i < outputs; ++i) {
      const Task output = tasks_[i];
      for (int piece = 0; piece * task_panels < output.panels.end; ++piece) {
        tasks_.push_back({output.out, Piece(piece, task_panels, output.panels.end),
                          Piece(cut, task_tokens, tokens)});
      }
    }
  }
  tasks_.erase(tasks_.begin(), tasks_.begin() + outputs);
}

void Projector::RunBatch(const ProjectionInput& input, std::span<const Projection> projections,
                         int64_t first_token) {
  const PreparedInput prepared = Prepare(input, projections);
  PlanTasks(input.tokens, projections);
  pool_.ParallelFor(std::ssize(tasks_), [&](int64_t index, int worker) {
    const Task& task = tasks_[index];
    for (Projection projection : projections) {
      if (projection.out != task.out) continue;
      projection.out += first_token * projection.out_stride;
      const Range panels = {task.panels.first, std::min(task.panels.end, Panels(projection))};
      kernels_.multiply(projection, prepared, panels, task.tokens, sums_[worker]);
    }
  });
}

}  // namespace assay::cpu
