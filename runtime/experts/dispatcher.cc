#include "runtime/experts/dispatcher.h"

#include <algorithm>

#include "base/status.h"

namespace assay {
namespace {

// Up to here few routes share an expert, so a device's time goes into reading weights.
constexpr int kMaxDecodeTokens = 16;

RouteBalancer BalancerFor(const ExpertStore& store, double Rates::*rate) {
  std::vector<ExpertRange> ranges;
  std::vector<double> rates;
  for (const Holding& holding : store.holdings()) {
    ranges.push_back(holding.range());
    rates.push_back(holding.owner.rates.value_or(Rates{}).*rate);
  }
  return {ranges, rates, store.sizes().slots};
}

}  // namespace

// A store that is not yet loaded counts as split, which takes more memory.
Dispatcher::Dispatcher(const ExpertStore& store, Arena& arena, int batch)
    : store_(store), sizes_(store.sizes()), backend_(arena.backend()) {
  if (store.layers() == 0) return;
  const size_t routes = size_t{1} * batch * sizes_.slots;
  const size_t split = store.is_whole() ? 0 : 1;
  outbox_ =
      arena.Allocate<std::byte>(HeadBytes(routes) + split * batch * sizes_.width * sizeof(float));
  hidden_ = arena.Allocate<float>(routes * sizes_.hidden);
  results_ = arena.Allocate<float>((1 + split) * routes * sizes_.width);
  if (store.is_whole()) return;
  plan_ = arena.Allocate<int32_t>(2 * routes);
  if (store.holdings().empty()) return;

  balancers_ = {BalancerFor(store, &Rates::decode), BalancerFor(store, &Rates::prefill)};
  workers_.reserve(store.holdings().size());
  for (const Holding& holding : store.holdings()) {
    std::optional<ExpertWorker>& worker = workers_.emplace_back();
    if (store.IsMain(holding.owner)) continue;
    status_.Update(
        WithContext(worker.emplace(holding, sizes_, batch).status(), holding.owner.device.name));
  }
}

Dispatcher::Results Dispatcher::Run(int layer, const ProjectionInput& input, const Fault& fault) {
  if (store_.is_whole()) {
    RunHere(store_.holdings().front(), layer, input, experts(), fault);
    return {results_};
  }
  if (status_.ok()) status_ = RunSplit(layer, input, fault);
  return {results_, status_.ok() ? plan_ + int64_t{input.tokens} * sizes_.slots : nullptr};
}

void Dispatcher::RunHere(const Holding& holding, int layer, ProjectionInput input,
                         const int32_t* members, const Fault& fault) {
  input.routes = {sizes_.slots, members};
  holding.layers[layer].Run(backend_, input, fault, hidden_, Combine::kReplace, results_);
}

absl::Status Dispatcher::RunSplit(int layer, const ProjectionInput& input, const Fault& fault) {
  ASSAY_ASSIGN_OR_RETURN(const RoutedBatch batch, Fetch(input));
  balancers_[input.tokens <= kMaxDecodeTokens ? 0 : 1].Assign(batch.experts, routes_);
  Plan(batch);
  backend_.Write(plan_, std::as_bytes(std::span(host_plan_)));
  // A GPU only queues its work, and does it while the host does its own.
  for (const bool gpu : {true, false}) {
    for (size_t owner = 0; owner < routes_.size(); ++owner) {
      if (store_.holdings()[owner].owner.is_gpu() == gpu) Start(owner, layer, input, fault);
    }
  }
  return Collect(fault);
}

absl::StatusOr<RoutedBatch> Dispatcher::Fetch(const ProjectionInput& input) {
  const size_t routes = size_t{1} * input.tokens * sizes_.slots;
  const size_t head = HeadBytes(routes);
  backend_.Normalize({.input = input, .out = reinterpret_cast<float*>(outbox_ + head)});
  ASSAY_ASSIGN_OR_RETURN(
      const auto bytes, backend_.Read(outbox_, head + sizeof(float) * input.tokens * sizes_.width));
  return RoutedBatch{reinterpret_cast<const float*>(bytes.data() + head),
                     {reinterpret_cast<const int32_t*>(bytes.data()), routes}};
}

void Dispatcher::Plan(const RoutedBatch& batch) {
  const size_t count = batch.experts.size();
  host_plan_.assign(2 * count, -1);
  auto next_row = static_cast<int32_t>(count);
  for (size_t owner = 0; owner < routes_.size(); ++owner) {
    const Holding& holding = store_.holdings()[owner];
    std::optional<ExpertWorker>& worker = workers_[owner];
    holding.routes += std::ssize(routes_[owner]);
    for (const int32_t route : routes_[owner]) {
      if (!worker) host_plan_[route] = batch.experts[route] - holding.range().first;
      host_plan_[count + route] = worker ? next_row++ : route;
    }
    if (worker && !routes_[owner].empty()) worker->Gather(batch, routes_[owner]);
  }
}

void Dispatcher::Start(size_t owner, int layer, const ProjectionInput& input, const Fault& fault) {
  if (routes_[owner].empty()) return;
  std::optional<ExpertWorker>& worker = workers_[owner];
  if (!worker) return RunHere(store_.holdings()[owner], layer, input, plan_, fault);
  worker->Send();
  worker->Run(layer, input.fault.site, fault.site);
}

absl::Status Dispatcher::Collect(const Fault& fault) {
  int32_t first_fault = Fault::kNone;
  size_t row = host_plan_.size() / 2;
  for (size_t owner = 0; owner < routes_.size(); ++owner) {
    std::optional<ExpertWorker>& worker = workers_[owner];
    if (!worker || routes_[owner].empty()) continue;
    const absl::StatusOr<ExpertWorker::Output> output = worker->Receive();
    ASSAY_RETURN_IF_ERROR(WithContext(output.status(), store_.holdings()[owner].owner.device.name));
    // A GPU's rows lie in pinned memory, so this copy may lag. The next Fetch() waits for it before
    // that memory is used again.
    backend_.Write(results_ + row * sizes_.width, output->rows);
    row += routes_[owner].size();
    first_fault = std::min(first_fault, output->fault);
  }
  if (first_fault == Fault::kNone) return absl::OkStatus();
  ASSAY_ASSIGN_OR_RETURN(const auto earlier, backend_.Read(fault.first, sizeof(int32_t)));
  WriteValue(backend_, fault.first,
             std::min(first_fault, *reinterpret_cast<const int32_t*>(earlier.data())));
  return absl::OkStatus();
}

}  // namespace assay
