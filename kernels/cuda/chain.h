#pragma once

#include <optional>
#include <span>

#include "kernels/cuda/data_flow.h"
#include "kernels/cuda/stages.h"

namespace assay::cuda {

// Gathers operations on a few tokens into launches of the kernel in chain_kernel.cu.
class Chain {
 public:
  explicit Chain(Queue& queue) : queue_(queue) {}

  // While held, consecutive operations on one token share a launch. Otherwise each starts at once.
  void Hold(bool held);

  // For any other work, which must follow all that was added.
  Queue& Flush();

  const Queue& queue() const { return queue_; }

  bool Takes(const ProjectionInput& input, const Product& product) const;
  // The products have separate outputs.
  void Add(const ProjectionInput& input, std::span<const Product> products);

  // They are merged by the next product, if it takes the result.
  void Add(const PartsOp& parts);

  // Each of these refuses unless it can follow a stage that is there.
  bool TryAdd(const NormalizeOp& op);
  bool TryAdd(const RouteOp& op);
  bool TryAdd(const SumRoutesOp& op);
  bool TryAdd(const AppendRowsOp& op);

  // Its gains are not needed before the next one, so they may be left to the chain that follows.
  void Launch(const MixStreamsOp& op);

 private:
  bool Joins(int tokens) const { return held_ && tokens == 1 && queue_.has_bulk_copies(); }
  bool Has(StageKind kind) const;
  bool HasRoom(int tokens) const;
  bool TakesRoute(const Routes& routes, const Product& product) const;
  DataFlow::Result ResultOf(const ProjectionInput& input, const Product& product) const;
  bool CanFollow(const ProjectionInput& input, std::span<const Product> products) const;
  bool TakesMerge(const ProjectionInput& input) const;
  Stage& Append(StageKind kind);
  // Points `values` into the mailbox and returns true, if they are there.
  bool Receive(const float*& values, int64_t count);

  Queue& queue_;
  bool held_ = false;
  ChainArguments arguments_ = {};
  int jobs_ = 0;
  DataFlow flow_;
  std::optional<PartsOp> unmerged_;
  // Launches take turns with two mailboxes, and each empties the other's.
  int side_ = 0;
  int other_side_used_ = 0;
  bool is_first_ = true;
};

}  // namespace assay::cuda
