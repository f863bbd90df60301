#pragma once

#include "kernels/forwarding_backend.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay::locate {

// Runs a sequence on the fast CPU back end and, from any position on, on the scalar one. The two
// share their memory, so the scalar one need not run the positions before.
class Witness final : public ForwardingBackend {
 public:
  // `fast` gets a copy of the weights as far as `spare_bytes` allow. The rest stay scalar.
  Witness(Backend& fast, ThreadPool& pool, size_t spare_bytes)
      : ForwardingBackend(fast), fast_(fast), definition_(pool), spare_bytes_(spare_bytes) {}

  // The fast one can only go on from positions that it has run itself.
  void UseDefinition(bool use) { ForwardTo(use ? definition_ : fast_); }

  absl::StatusOr<LoadedMatrix> Load(const Matrix& matrix, bool multiplied) override;
  size_t CacheBytes(const CacheShape& shape) const override;
  void Project(const ProjectionInput& input, std::span<const Projection> projections) override;
  void Attend(const AttentionOp& op) override;
  std::function<void()> Record(std::function<void()> ops) override { return ops; }

 private:
  size_t FastCacheBytes(const CacheShape& shape) const;

  Backend& fast_;
  scalar::ScalarBackend definition_;
  size_t spare_bytes_;
};

}  // namespace assay::locate
