// A single token's product loses its residual if it is fused with the product that made its input,
// which happens unless something was read in between.

#include "tests/verify/locate/planted/planted.h"

namespace assay {
namespace {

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

std::unique_ptr<Backend> Plant(std::unique_ptr<Backend> sound) {
  return std::make_unique<BadFusion>(std::move(sound));
}

}  // namespace assay
