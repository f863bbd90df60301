#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/experts/store.h"
#include "runtime/experts/worker.h"

namespace assay {

// Runs one sequence's routes wherever their experts are. Unless the store is whole, each layer
// waits for the host, and so cannot be recorded.
class Dispatcher {
 public:
  // See SumRoutesOp.
  struct Results {
    const float* values = nullptr;
    const int32_t* rows = nullptr;
  };

  Dispatcher(const ExpertStore& store, Arena& arena, int batch);

  // The first failure of a device. After one, results mean nothing.
  const absl::Status& status() const { return status_; }

  // Where the router must put each route's expert.
  int32_t* experts() const { return reinterpret_cast<int32_t*>(outbox_); }

  Results Run(int layer, const ProjectionInput& input, const Fault& fault);

 private:
  void RunHere(const Holding& holding, int layer, ProjectionInput input, const int32_t* members,
               const Fault& fault);
  absl::StatusOr<RoutedBatch> Fetch(const ProjectionInput& input);
  void Plan(const RoutedBatch& batch);
  void Start(size_t owner, int layer, const ProjectionInput& input, const Fault& fault);
  absl::Status Collect(const Fault& fault);
  absl::Status RunSplit(int layer, const ProjectionInput& input, const Fault& fault);

  const ExpertStore& store_;
  const ExpertSizes& sizes_;
  Backend& backend_;
  absl::Status status_;

  std::byte* outbox_ = nullptr;  // The routes' experts, then the normalized inputs.
  int32_t* plan_ = nullptr;      // The routes' members here or -1, then their rows in results_.
  float* hidden_ = nullptr;      // [routes][hidden]
  float* results_ = nullptr;     // A row for each route, then those that came from other owners.

  std::vector<RouteBalancer> balancers_;              // For decoding and for prefill.
  std::vector<std::optional<ExpertWorker>> workers_;  // By owner. The main one needs none.
  std::vector<std::vector<int32_t>> routes_;          // By owner.
  std::vector<int32_t> host_plan_;
};

}  // namespace assay
