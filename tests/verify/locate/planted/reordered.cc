// A token's routed experts are added last to first. Only the rounding changes.

#include <algorithm>
#include <numeric>

#include "tests/verify/locate/planted/planted.h"

namespace assay {
namespace {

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

}  // namespace

std::unique_ptr<Backend> Plant(std::unique_ptr<Backend> sound) {
  return std::make_unique<Reordered>(std::move(sound));
}

}  // namespace assay
