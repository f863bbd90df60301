#pragma once

#include <memory>

#include "verify/audit/scorer.h"
#include "verify/session.h"

namespace assay::audit {

// A session's model. It runs only the tokens that a sequence does not share with the one before.
class ModelReference : public Reference {
 public:
  // `session` must outlive it.
  static absl::StatusOr<std::unique_ptr<ModelReference>> Load(Session& session);

  int context_length() const override { return model_.context_length(); }
  absl::Status Evaluate(std::span<const int32_t> sequence, size_t first, RowSink sink) override;

 private:
  ModelReference(Session& session, const Model& model) : session_(session), model_(model) {}

  Session& session_;
  const Model& model_;
  std::unique_ptr<Context> context_;
  size_t capacity_ = 0;
  Tokens held_;
};

}  // namespace assay::audit
