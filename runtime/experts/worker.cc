#include "runtime/experts/worker.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace assay {

size_t ExpertWorker::Bytes(const ExpertSizes& sizes, int batch) {
  const size_t routes = size_t{1} * batch * sizes.slots;
  return HeadBytes(routes) + HeadBytes(1) +
         routes * (2 * sizes.width + sizes.hidden) * sizeof(float);
}

ExpertWorker::ExpertWorker(const Holding& holding, const ExpertSizes& sizes, int batch)
    : holding_(holding), sizes_(sizes), arena_(*holding.owner.backend) {
  const size_t routes = size_t{1} * batch * sizes.slots;
  inbox_ = arena_.Allocate<std::byte>(HeadBytes(routes) + RowsBytes(routes));
  hidden_ = arena_.Allocate<float>(routes * sizes.hidden);
  outbox_ = arena_.Allocate<std::byte>(HeadBytes(1) + RowsBytes(routes));
  if (status().ok()) WriteValue(arena_.backend(), fault(), Fault::kNone);
}

void ExpertWorker::Gather(const RoutedBatch& batch, std::span<const int32_t> routes) {
  routes_ = static_cast<int>(routes.size());
  rows_ = std::ssize(batch.experts) == sizes_.slots ? 1 : routes_;
  staged_.resize(std::max(staged_.size(), HeadBytes(routes_) + RowsBytes(rows_)));
  for (int i = 0; i < routes_; ++i) {
    const int32_t member = batch.experts[routes[i]] - holding_.range().first;
    std::memcpy(&staged_[i * sizeof(member)], &member, sizeof(member));
    if (i >= rows_) continue;
    const int64_t token = routes[i] / sizes_.slots;
    std::memcpy(&staged_[HeadBytes(routes_) + RowsBytes(i)], batch.inputs + token * sizes_.width,
                RowsBytes(1));
  }
}

void ExpertWorker::Send() {
  arena_.backend().Write(inbox_, std::span(staged_).first(HeadBytes(routes_) + RowsBytes(rows_)));
}

void ExpertWorker::Run(int layer, int32_t input_site, int32_t site) {
  const ProjectionInput input = {
      .values = reinterpret_cast<const float*>(inbox_ + HeadBytes(routes_)),
      .tokens = rows_,
      .columns = sizes_.width,
      .fault = {fault(), input_site},
      .routes = {routes_ / rows_, reinterpret_cast<const int32_t*>(inbox_)}};
  holding_.layers[layer].Run(arena_.backend(), input, {fault(), site}, hidden_, Combine::kReplace,
                             reinterpret_cast<float*>(outbox_ + HeadBytes(1)));
}

absl::Status ExpertWorker::Wait() { return arena_.backend().Read(outbox_, 1).status(); }

absl::StatusOr<ExpertWorker::Output> ExpertWorker::Receive() {
  Backend& backend = arena_.backend();
  ASSAY_ASSIGN_OR_RETURN(const auto bytes,
                         backend.Read(outbox_, HeadBytes(1) + RowsBytes(routes_)));
  const int32_t site = *reinterpret_cast<const int32_t*>(bytes.data());
  if (site == Fault::kNone) return Output{site, bytes.subspan(HeadBytes(1))};
  WriteValue(backend, fault(), Fault::kNone);
  return Output{site};
}

}  // namespace assay
