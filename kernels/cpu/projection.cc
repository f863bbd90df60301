#include "kernels/cpu/projection.h"

#include <algorithm>
#include <numeric>

#include "kernels/blocks/block_types.h"
#include "kernels/cpu/scratch.h"
#include "kernels/cpu/tasks.h"

namespace assay::cpu {
namespace {

// More tokens for each member go in turns, so that their prepared input stays in the last cache.
constexpr int kBatchTokens = 512;
constexpr int kPrepareTokens = 8;

// Unpacking a panel costs about as much as a tile of tokens.
constexpr int kMinTaskTokens = 32;

// Tasks shorter than this many products of a weight and a token would keep restarting the stream
// from memory. Longer ones are cut until each thread has a few, in case one thread is held up.
constexpr int64_t kMinTaskProducts = 1 << 19;
constexpr int kTasksPerThread = 16;

// How many rows of the output share one of the input.
int RowsPerInput(const ProjectionInput& input) {
  return input.routes.own_inputs ? 1 : std::max(input.routes.slots, 1);
}

}  // namespace

Projector::Projector(const ProductKernels& kernels, ThreadPool& pool)
    : kernels_(kernels), pool_(pool), sums_(new PanelSums[pool.size()]) {}

void Projector::Run(const ProjectionInput& input, std::span<const Projection> projections) {
  const int slots = std::max(input.routes.slots, 1);
  const int turn = kBatchTokens * DivideUp(projections.front().matrix.members, slots);
  for (int first = 0; first < input.tokens; first += turn) {
    const int first_row = first * slots;
    ProjectionInput batch = input;
    batch.values = input.Row(first_row);
    batch.tokens = std::min(turn, input.tokens - first);
    if (batch.routes.members != nullptr) batch.routes.members += first_row;
    RunBatch(batch, projections, first_row);
  }
}

// A counting sort of the routes that are not skipped.
void Projector::Group(const ProjectionInput& input, int members) {
  const auto for_each_route = [&](auto take) {
    for (int row = 0; row < input.output_rows(); ++row) {
      const int member = input.MemberOf(row);
      if (member >= 0 && member < members) take(member, Token{row / RowsPerInput(input), row});
    }
  };
  ends_.assign(members, 0);
  inputs_.clear();
  for_each_route([&](int member, Token token) {
    ++ends_[member];
    if (inputs_.empty() || inputs_.back().input != token.input) inputs_.push_back(token);
  });
  tokens_.resize(std::reduce(ends_.begin(), ends_.end()));
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  for_each_route([&](int member, Token token) { tokens_[ends_[member]++] = token; });
}

int Projector::Panels(const Projection& projection) const {
  return DivideUp(projection.matrix.rows, kernels_.panel_rows);
}

PreparedInput Projector::Prepare(const ProjectionInput& input,
                                 std::span<const Projection> projections) {
  PreparedInput prepared = {.stride = input.output_rows() / RowsPerInput(input)};
  for (const Projection& projection : projections) {
    const Family family = FormOf(projection.matrix.type).family;
    const size_t count = DivideUp(input.columns, SliceColumns(family)) * prepared.stride;
    if (family == Family::kFloat) prepared.floats = Reserve(floats_, count);
    if (family == Family::kSmallBlock) prepared.small_blocks = Reserve(small_blocks_, count);
    if (family == Family::kSuperBlock) prepared.super_blocks = Reserve(super_blocks_, count);
  }
  ForEachItem(pool_, static_cast<int>(inputs_.size()), kPrepareTokens,
              [&](int index) { kernels_.prepare(input, inputs_[index], prepared); });
  return prepared;
}

// Each member gets tasks by its share of the tokens.
void Projector::PlanTasks(std::span<const Projection> projections) {
  const int64_t total = std::ssize(tokens_);
  outputs_.clear();
  int64_t products = 0;
  for (const Projection& projection : projections) {
    products += total * projection.matrix.rows * projection.matrix.columns;
    auto output = std::ranges::find(outputs_, projection.out, &Task::out);
    if (output == outputs_.end()) output = outputs_.insert(output, {projection.out});
    output->part.panels.end = std::max(output->part.panels.end, Panels(projection));
  }
  int panels = 0;
  for (const Task& output : outputs_) panels += output.part.panels.end;
  const int threads = pool_.size();
  const int64_t wanted =
      threads * std::clamp<int64_t>(products / kMinTaskProducts / threads, 1, kTasksPerThread);

  tasks_.clear();
  for (int member = 0, first = 0; member < std::ssize(ends_); first = ends_[member++]) {
    const int tokens = ends_[member] - first;
    if (tokens == 0 || panels == 0) continue;
    const auto share = [&](int64_t tasks) {
      return static_cast<int>(DivideUp(tasks * tokens, static_cast<int>(total)));
    };
    const int cuts =
        std::max(DivideUp(tokens, kMaxTaskTokens),
                 std::min(DivideUp(share(4 * threads), panels), tokens / kMinTaskTokens));
    const int task_tokens = RoundUp(DivideUp(tokens, cuts), kTileTokens);
    const int task_panels = DivideUp(panels, DivideUp(share(wanted), cuts));
    for (int done = 0; done < tokens; done += task_tokens) {
      const std::span<const Token> own(&tokens_[first + done],
                                       std::min(task_tokens, tokens - done));
      for (const auto& [out, whole] : outputs_) {
        for (int piece = 0; piece * task_panels < whole.panels.end; ++piece) {
          tasks_.push_back({out, {member, Piece(piece, task_panels, whole.panels.end), own}});
        }
      }
    }
  }
}

void Projector::RunBatch(const ProjectionInput& input, std::span<const Projection> projections,
                         int64_t first_row) {
  Group(input, projections.front().matrix.members);
  const PreparedInput prepared = Prepare(input, projections);
  PlanTasks(projections);
  pool_.ParallelFor(std::ssize(tasks_), [&](int64_t index, int worker) {
    const Task& task = tasks_[index];
    for (Projection projection : projections) {
      if (projection.out != task.out) continue;
      projection.out += first_row * projection.out_stride;
      ProductPart part = task.part;
      part.panels.end = std::min(part.panels.end, Panels(projection));
      kernels_.multiply(projection, prepared, part, sums_[worker]);
    }
  });
}

}  // namespace assay::cpu
