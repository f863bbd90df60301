#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "verify/locate/tracer.h"
#include "verify/locate/witness.h"

namespace assay::locate {

// A second copy of a model on the host, which traces one sequence.
class Replay {
 public:
  // All arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<Replay>> Open(const GgufReader& file, ModelOptions options,
                                                      std::span<const int32_t> tokens,
                                                      ThreadPool& pool);

  // Traces up to `end`: on the scalar back end from `scalar_from`, and on the CPU's before it.
  // Earlier positions that the trace has already are kept. An activation that is not finite only
  // cuts the trace short.
  absl::Status Run(int scalar_from, int end);

  const OpTrace& trace() const { return trace_; }

 private:
  Replay(const GgufReader& file, std::span<const int32_t> tokens, std::unique_ptr<Backend> fast,
         ThreadPool& pool, size_t spare_bytes);

  std::span<const int32_t> tokens_;
  std::unique_ptr<Backend> fast_;
  Witness witness_;
  Tracer tracer_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Context> context_;
  OpTrace trace_;
};

// About the multiplications that one token takes when it sees `positions` others.
double WorkPerToken(const GgufReader& file, const Model& model, int positions);

}  // namespace assay::locate
