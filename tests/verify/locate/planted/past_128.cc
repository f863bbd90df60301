// The kernel for Q4_K takes the tokens past 128 from the start of the batch again.

#include "tests/verify/locate/planted/planted.h"

namespace assay {
namespace {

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

}  // namespace

std::unique_ptr<Backend> Plant(std::unique_ptr<Backend> sound) {
  return std::make_unique<WrongPast128>(std::move(sound));
}

}  // namespace assay
