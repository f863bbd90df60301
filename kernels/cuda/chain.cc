#include "kernels/cuda/chain.h"

#include <algorithm>
#include <utility>

#include "kernels/arithmetic/norm.h"
#include "kernels/cuda/job_plan.h"

namespace assay::cuda {
namespace {

int64_t FloatsOf(const ProjectionInput& input) {
  return input.Row(input.output_rows() - 1) + input.columns - input.values;
}

}  // namespace

// Any recording may have run before this one, so its first launch has no mailbox to trust.
void Chain::Hold(bool held) {
  Flush();
  held_ = held;
  flow_ = DataFlow();
  other_side_used_ = Queue::kMailboxFloats;
  is_first_ = true;
}

Queue& Chain::Flush() {
  queue_.Select();
  if (unmerged_) LaunchMerge(queue_, *unmerged_);
  unmerged_.reset();
  if (arguments_.count == 0) return queue_;
  const Stage& first = arguments_.stages[0];
  const int most = queue_.has_bulk_copies() ? queue_.multiprocessors() : first.tasks;
  const int blocks = held_ ? most : std::min(first.tasks, most);
  const std::span stages(arguments_.stages, arguments_.count);
  auto route = std::ranges::find(stages, StageKind::kRoute, &Stage::kind);
  while (stages.end() - route > 1 && route[1].takes_route) ++route;
  arguments_.weighs_after = static_cast<int>(route - stages.begin());
  arguments_.mailbox = queue_.mailbox(side_);
  arguments_.next_mailbox = queue_.mailbox(1 - side_);
  arguments_.stale_floats = held_ ? other_side_used_ : 0;
  const int bytes = PlanRing(queue_, std::span(arguments_.jobs, jobs_), arguments_);
  LaunchChain(queue_, arguments_, blocks, bytes);

  side_ = 1 - side_;
  other_side_used_ = std::exchange(is_first_, false) ? Queue::kMailboxFloats : flow_.used();
  flow_ = DataFlow(held_ && queue_.has_bulk_copies() ? Queue::kMailboxFloats : 0);
  arguments_.count = jobs_ = 0;
  return queue_;
}

bool Chain::Takes(const ProjectionInput& input, const Product& product) const {
  constexpr int kMaxTokens = 4;
  // Routes seldom meet at a member until there are about as many of them.
  const bool few =
      input.tokens <= kMaxTokens || input.output_rows() <= product.first.matrix.members;
  return few && FitsSharedMemory(queue_, input, product);
}

void Chain::Add(const ProjectionInput& input, std::span<const Product> products) {
  if (TakesMerge(input)) {
    arguments_.merge = *std::exchange(unmerged_, std::nullopt);
    // Without parts to merge the mail never comes, and the product reads the output itself.
    const DataFlow::Range result(input.values, input.columns);
    flow_.Read(result);
    flow_.Write({result, true}, Append(StageKind::kMerge).outlet);
  } else if (!CanFollow(input, products)) {
    Flush();
  }
  const std::span jobs(arguments_.jobs + jobs_, products.size());
  Stage& stage = Append(StageKind::kMultiply);
  stage.takes_route = std::ranges::all_of(
      products, [&](const Product& product) { return TakesRoute(input.routes, product); });
  stage.op.input = input;
  stage.first_job = static_cast<uint8_t>(jobs_);
  PlanJobs(queue_, products, stage, jobs);
  jobs_ += static_cast<int>(jobs.size());
  stage.mailed = Receive(stage.op.input.values, FloatsOf(input));
  if (arguments_.count == 2 && Has(StageKind::kMerge))
    flow_.Withhold({input.values, input.columns});
  if (!stage.takes_route) flow_.Read({input.routes.members, input.output_rows()});
  for (Job& job : jobs) flow_.Write(ResultOf(input, job.product), job.outlet);
  if (!Joins(input.tokens)) Flush();
}

void Chain::Add(const PartsOp& parts) {
  unmerged_ = parts;
  if (!Joins(parts.tokens)) Flush();
}

bool Chain::TryAdd(const NormalizeOp& op) {
  const int columns = op.input.columns;
  const DataFlow::Result result = {{op.out, columns}, true, op.combine != Combine::kReplace};
  if (!HasRoom(op.input.tokens) || columns % kRun != 0 ||
      !flow_.CanRead({op.input.values, columns}) || !flow_.CanWrite(result)) {
    return false;
  }
  Stage& stage = Append(StageKind::kNormalize);
  stage.op = op;
  stage.mailed = Receive(stage.op.input.values, columns);
  flow_.Write(result, stage.outlet);
  return true;
}

bool Chain::TryAdd(const RouteOp& op) {
  const DataFlow::Result ids = {{op.ids, op.slots}}, weights = {{op.weights, op.slots}};
  if (!HasRoom(op.tokens) || Has(StageKind::kRoute) || op.experts > kMaxChainedExperts ||
      op.slots > kMaxChainedSlots || !flow_.CanRead({op.logits, op.experts}) ||
      !flow_.CanWrite(ids) || !flow_.CanWrite(weights)) {
    return false;
  }
  Stage& stage = Append(StageKind::kRoute);
  arguments_.route = op;
  stage.mailed = Receive(arguments_.route.logits, op.experts);
  flow_.Read({op.token_ids, 1});
  flow_.Write(ids, stage.outlet);
  flow_.Write(weights, stage.outlet);
  return true;
}

bool Chain::TryAdd(const SumRoutesOp& op) {
  const RouteOp& route = arguments_.route;
  const int64_t floats = int64_t{op.slots} * op.columns;
  const DataFlow::Result result = {{op.out, op.columns}, true, true};
  if (!HasRoom(op.tokens) || Has(StageKind::kSumRoutes) || !Has(StageKind::kRoute) ||
      op.weights != route.weights || op.slots != route.slots || op.rows != nullptr ||
      !flow_.CanRead({op.results, floats}) || !flow_.CanWrite(result)) {
    return false;
  }
  Stage& stage = Append(StageKind::kSumRoutes);
  arguments_.sum = op;
  stage.mailed = Receive(arguments_.sum.results, floats);
  flow_.Write(result, stage.outlet);
  return true;
}

// No other kind of stage touches the caches.
bool Chain::TryAdd(const AppendRowsOp& op) {
  const auto is_mailed = [&](const RowWriter& writer) {
    return flow_.MailOf({writer.inputs, writer.stride()}).has_value();
  };
  if (!HasRoom(op.tokens) || Has(StageKind::kAppendRows) ||
      !std::ranges::all_of(std::span(op.writers, op.count), is_mailed)) {
    return false;
  }
  Append(StageKind::kAppendRows);
  arguments_.append = op;
  for (RowWriter& writer : std::span(arguments_.append.writers, op.count))
    Receive(writer.inputs, writer.stride());
  return true;
}

void Chain::Launch(const MixStreamsOp& op) {
  const bool later = Joins(op.tokens) && !op.last && op.count <= kMaxChainedStreams;
  LaunchMixStreams(Flush(), op, !later);
  if (!later) return;
  flow_.Write({{op.gains, int64_t{1 + op.count} * op.count}}, Append(StageKind::kBalance).outlet);
  arguments_.balance = {op.count, op.sinkhorn_rounds, op.epsilon, op.gains};
}

bool Chain::Has(StageKind kind) const {
  return std::ranges::count(std::span(arguments_.stages, arguments_.count), kind, &Stage::kind) > 0;
}

bool Chain::HasRoom(int tokens) const {
  return Joins(tokens) && arguments_.count > 0 && arguments_.count < ChainArguments::kMaxStages;
}

bool Chain::TakesRoute(const Routes& routes, const Product& product) const {
  const RouteOp& route = arguments_.route;
  return Has(StageKind::kRoute) && routes.members == route.ids && routes.slots == route.slots &&
         product.first.matrix.members >= route.experts;
}

DataFlow::Result Chain::ResultOf(const ProjectionInput& input, const Product& product) const {
  const Projection& own = product.first;
  const Routes& routes = input.routes;
  const int rows = input.output_rows();
  const bool skips_none =
      routes.members == nullptr ? routes.slots <= own.matrix.members : TakesRoute(routes, product);
  return {.range = {own.out, int64_t{rows - 1} * own.out_stride + own.matrix.rows},
          .mailable = skips_none && (rows == 1 || own.out_stride == own.matrix.rows),
          .combines = own.combine != Combine::kReplace};
}

bool Chain::CanFollow(const ProjectionInput& input, std::span<const Product> products) const {
  const auto fits = [&](const Product& product) {
    return flow_.CanWrite(ResultOf(input, product)) &&
           (TakesRoute(input.routes, product) ||
            flow_.CanRead({input.routes.members, input.output_rows()}));
  };
  return HasRoom(input.tokens) && jobs_ + products.size() <= ChainArguments::kMaxJobs &&
         flow_.CanRead({input.values, FloatsOf(input)}) && std::ranges::all_of(products, fits);
}

bool Chain::TakesMerge(const ProjectionInput& input) const {
  return unmerged_ && Joins(input.tokens) && input.routes.slots == 0 &&
         input.values == unmerged_->out && input.columns == unmerged_->heads * unmerged_->size &&
         flow_.HasRoomFor(input.columns);
}

Stage& Chain::Append(StageKind kind) {
  return arguments_.stages[arguments_.count++] = {.kind = kind};
}

bool Chain::Receive(const float*& values, int64_t count) {
  const std::optional<int> at = flow_.Read({values, count});
  if (at) values = queue_.mailbox(side_) + *at;
  return at.has_value();
}

}  // namespace assay::cuda
