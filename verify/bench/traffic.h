// The bytes that a decoded token must read, which bound its speed.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/context.h"
#include "verify/session.h"

namespace assay {

struct Traffic {
  int64_t weights = 0;  // Outside the routed experts.
  int64_t experts = 0;  // Those on the token's routes.
  int64_t caches = 0;   // As far as attention reads them.
};

// Follows a model's own forward pass, so that it knows no architecture. Matrices count as the file
// holds them, and caches as the session's device does. Norms, biases and activations do not count.
class TrafficMeter {
 public:
  // The session must outlive it.
  static absl::StatusOr<std::unique_ptr<TrafficMeter>> Create(Session& session);
  ~TrafficMeter();

  // For the token that has `position` others before it.
  absl::StatusOr<Traffic> At(int position);

 private:
  class Counter;

  explicit TrafficMeter(Session& session);

  std::unique_ptr<Counter> counter_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Context> context_;
};

}  // namespace assay
