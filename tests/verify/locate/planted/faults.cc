// The faults of the test builds, each of which compiles this file with its own ASSAY_FAULT. It
// replaces OpenBackend() when it is linked, so the fault is in every back end but the scalar one,
// and the shipped tool knows nothing of it.

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/arithmetic/mix.h"
#include "kernels/forwarding_backend.h"
#include "kernels/open_backend.h"

namespace assay {
namespace {

class FaultyBackend : public ForwardingBackend {
 public:
  explicit FaultyBackend(std::unique_ptr<Backend> sound)
      : ForwardingBackend(*sound), sound_(std::move(sound)) {}

  // Some faults go through the host, which a GPU cannot record.
  std::function<void()> Record(std::function<void()> ops) override { return ops; }

 protected:
  template <typename T>
  std::vector<T> Fetch(const T* values, size_t count) {
    const auto* copy = reinterpret_cast<const T*>(Read(values, count * sizeof(T)).value().data());
    return {copy, copy + count};
  }

  template <typename T>
  const T* Send(const std::vector<T>& values, Buffer& buffer) {
    buffer = Allocate(values.size() * sizeof(T)).value();
    Write(buffer.get(), std::as_bytes(std::span(values)));
    return As<T>(buffer);
  }

 private:
  std::unique_ptr<Backend> sound_;
};

// The kernel for Q4_K takes the tokens past 128 from the start of the batch again.
class WrongPast128 final : public FaultyBackend {
 public:
  using FaultyBackend::FaultyBackend;

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    constexpr int kTile = 128;
    if (input.tokens <= kTile || input.routes.slots > 0) return next().Project(input, projections);
    for (Projection projection : projections) {
      ProjectionInput part = input;
      part.tokens = kTile;
      next().Project(part, {&projection, 1});
      part.tokens = input.tokens - kTile;
      if (projection.matrix.type != TensorType::kQ4_K) part.values = input.Row(kTile);
      projection.out += kTile * projection.out_stride;
      next().Project(part, {&projection, 1});
    }
  }
};

// A token's routed experts are added last to first. Only the rounding changes.
class Reordered final : public FaultyBackend {
 public:
  using FaultyBackend::FaultyBackend;

  void SumRoutes(const SumRoutesOp& op) override {
    std::vector<int32_t> rows(size_t{1} * op.tokens * op.slots);
    std::iota(rows.begin(), rows.end(), 0);
    if (op.rows != nullptr) rows = Fetch(op.rows, rows.size());
    std::vector<float> weights = Fetch(op.weights, rows.size());
    for (size_t first = 0; first < rows.size(); first += op.slots) {
      std::ranges::reverse(std::span(rows).subspan(first, op.slots));
      std::ranges::reverse(std::span(weights).subspan(first, op.slots));
    }
    SumRoutesOp reversed = op;
    reversed.rows = Send(rows, rows_);
    reversed.weights = Send(weights, weights_);
    next().SumRoutes(reversed);
  }

 private:
  Buffer rows_ = {nullptr, nullptr};
  Buffer weights_ = {nullptr, nullptr};
};

// In the experts' down matrices of types 105 and 106, expert 2 gets the table of expert 1.
class SwappedTable final : public FaultyBackend {
 public:
  using FaultyBackend::FaultyBackend;

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    Projection down = projections.front();
    if (!input.routes.own_inputs || down.matrix.levels == nullptr || down.matrix.members <= 2) {
      return next().Project(input, projections);
    }
    std::vector<MixLevels> levels = Fetch(down.matrix.levels, down.matrix.members);
    levels[2] = levels[1];
    down.matrix.levels = Send(levels, levels_);
    next().Project(input, {&down, 1});
  }

 private:
  Buffer levels_ = {nullptr, nullptr};
};

// A single token's product loses its residual if it is fused with the product that made its input,
// which happens unless something was read in between.
class BadFusion final : public FaultyBackend {
 public:
  using FaultyBackend::FaultyBackend;

  absl::StatusOr<std::span<const std::byte>> Read(const void* from, size_t bytes) override {
    pending_ = nullptr;
    return next().Read(from, bytes);
  }

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    std::vector<Projection> fused(projections.begin(), projections.end());
    if (input.tokens == 1 && input.values == pending_ && fused.front().combine == Combine::kAdd) {
      fused.front().combine = Combine::kReplace;
    }
    next().Project(input, fused);
    pending_ = fused.front().out;
  }

 private:
  const float* pending_ = nullptr;
};

}  // namespace

// The product's OpenBackend(), compiled under this name.
decltype(OpenBackend) OpenSoundBackend;

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const Device& device, ThreadPool& pool,
                                                     cpu::Dots dots) {
  absl::StatusOr<std::unique_ptr<Backend>> sound = OpenSoundBackend(device, pool, dots);
  if (!sound.ok() || device.kind == Device::Kind::kScalar) return sound;
  return std::make_unique<ASSAY_FAULT>(*std::move(sound));
}

}  // namespace assay
