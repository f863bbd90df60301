#include "verify/bench/traffic.h"

#include <algorithm>

#include "base/status.h"
#include "kernels/arithmetic/latent.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay {

// Computes nothing, and adds up what each operation would read for one token at `position`.
class TrafficMeter::Counter final : public scalar::ScalarBackend {
 public:
  Counter(const Backend& device, ThreadPool& pool) : ScalarBackend(pool), device_(device) {}

  void Start(int position) {
    position_ = position;
    traffic_ = {};
  }
  const Traffic& traffic() const { return traffic_; }

  void Lookup(const LookupOp& op) override {
    traffic_.weights += RowBytes(op.table.type, op.table.columns);
  }

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    int64_t& total = input.routes.members != nullptr ? traffic_.experts : traffic_.weights;
    for (const Projection& projection : projections) {
      const Matrix& matrix = projection.matrix;
      total += RowBytes(matrix.type, matrix.columns) * matrix.rows * input.output_rows();
    }
  }

  void MixStreams(const MixStreamsOp& op) override {
    traffic_.weights += int64_t{sizeof(float)} * op.mixes() * op.count * op.width;
  }

  void Attend(const AttentionOp& op) override {
    CacheShape tile = op.shape;
    tile.capacity = kTileKeys;
    CountCache(device_.CacheBytes(tile) * Recent(op.window) / kTileKeys);
  }

  void SelectRows(const SelectRowsOp& op) override {
    const int rows = RowsSeenAt(position_, op.ratio);
    if (rows > op.top_k) CountCache(RowCacheBytes(rows, op.rows.size));
  }

  void AttendRows(const AttendRowsOp& op) override {
    int compressed = op.ratio == 0 ? 0 : RowsSeenAt(position_, op.ratio);
    if (op.chosen != nullptr) compressed = std::min(compressed, op.top_k);
    CountCache(RowCacheBytes(Recent(op.window) + compressed, op.recent.size));
  }

  void Normalize(const NormalizeOp& /*op*/) override {}
  void Argmax(const ArgmaxOp& /*op*/) override {}
  void Route(const RouteOp& /*op*/) override {}
  void SumRoutes(const SumRoutesOp& /*op*/) override {}
  void AppendRows(const AppendRowsOp& /*op*/) override {}

 private:
  int Recent(int window) const { return position_ + 1 - VisibleKeys(position_, window).first; }
  void CountCache(size_t bytes) { traffic_.caches += static_cast<int64_t>(bytes); }

  const Backend& device_;
  int position_ = 0;
  Traffic traffic_;
};

TrafficMeter::TrafficMeter(Session& session)
    : counter_(std::make_unique<Counter>(session.backend(), session.pool())) {}

TrafficMeter::~TrafficMeter() = default;

absl::StatusOr<std::unique_ptr<TrafficMeter>> TrafficMeter::Create(Session& session) {
  std::unique_ptr<TrafficMeter> meter(new TrafficMeter(session));
  ASSAY_ASSIGN_OR_RETURN(meter->model_, Model::Load(session.file(), *meter->counter_));
  ASSAY_ASSIGN_OR_RETURN(meter->context_, Context::Create(*meter->model_, /*capacity=*/1));
  return meter;
}

absl::StatusOr<Traffic> TrafficMeter::At(int position) {
  counter_->Start(position);
  context_->Rewind(0);
  ASSAY_RETURN_IF_ERROR(context_->Predict({{0}}).status());
  return counter_->traffic();
}

}  // namespace assay
