#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gguf/reader.h"
#include "kernels/forwarding_backend.h"
#include "runtime/context.h"
#include "verify/locate/finding.h"
#include "verify/locate/op_trace.h"

namespace assay::locate {

// Stands between a model and its back end. Outside of Run() it only forwards.
class Tracer final : public ForwardingBackend {
 public:
  // `file` is the model's, and names the steps.
  Tracer(Backend& next, const GgufReader& file) : ForwardingBackend(next), file_(file) {}

  // Runs `tokens` from the position of a context on this back end, and makes `trace` end with them.
  // The trace must reach that position, and the context must not have to run earlier tokens again.
  // After an error the trace has the steps that ran.
  absl::Status Run(Context& context, std::span<const int32_t> tokens, Depth depth, OpTrace& trace);

  void Lookup(const LookupOp& op) override;
  void Project(const ProjectionInput& input, std::span<const Projection> projections) override;
  void Normalize(const NormalizeOp& op) override;
  void Attend(const AttentionOp& op) override;
  void Route(const RouteOp& op) override;
  void SumRoutes(const SumRoutesOp& op) override;
  void AppendRows(const AppendRowsOp& op) override;
  void SelectRows(const SelectRowsOp& op) override;
  void AttendRows(const AttendRowsOp& op) override;
  void MixStreams(const MixStreamsOp& op) override;
  std::function<void()> Record(std::function<void()> ops) override;

 private:
  using Hashes = std::vector<uint64_t>;

  bool is_deep() const { return depth_ == Depth::kEveryOperation; }
  int batch_tokens() const { return batch_end_ - batch_first_; }

  StepName NameOf(const Matrix& matrix);
  template <typename T>
  Hashes HashRows(const T* rows, int64_t count, size_t width, size_t stride = 0);
  std::vector<int32_t> Fetch(const int32_t* values, size_t count);
  Step& Add(StepName name, const Hashes& hashes);

  const GgufReader& file_;

  OpTrace* trace_ = nullptr;
  Depth depth_ = Depth::kLogits;
  absl::Status status_;
  int batch_first_ = 0;
  int batch_end_ = 0;
  const std::byte* token_table_ = nullptr;  // Its lookup starts each batch.
  StepName last_step_;
  std::vector<int32_t> routes_;  // The chosen experts, from Route() until SumRoutes().
};

}  // namespace assay::locate
