// In the experts' down matrices of types 105 and 106, expert 2 gets the table of expert 1.

#include "kernels/arithmetic/mix.h"
#include "tests/verify/locate/planted/planted.h"

namespace assay {
namespace {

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

}  // namespace

std::unique_ptr<Backend> Plant(std::unique_ptr<Backend> sound) {
  return std::make_unique<SwappedTable>(std::move(sound));
}

}  // namespace assay
