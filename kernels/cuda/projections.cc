#include "kernels/cuda/projections.h"

#include <algorithm>
#include <vector>

#include "kernels/blocks/block_types.h"
#include "kernels/cuda/launchers.h"

namespace assay::cuda {
namespace {

std::vector<Product> PairUp(std::span<const Projection> projections) {
  std::vector<Product> products;
  for (const Projection& next : projections) {
    Product* last = products.empty() ? nullptr : &products.back();
    if (last != nullptr && !last->paired && next.combine == Combine::kMultiply &&
        next.out == last->first.out && next.matrix.type == last->first.matrix.type &&
        (next.activation == Activation::kNone || next.activation == Activation::kClamp) &&
        next.matrix.rows == last->first.matrix.rows) {
      last->second = next;
      last->paired = true;
    } else {
      products.push_back({.first = next});
    }
  }
  return products;
}

// Products with the same path can share a launch, or at least their prepared input. The empty
// path is the chain.
struct Path {
  void (*launch)(Queue& queue, const ProjectionInput& input,
                 std::span<const Product> products) = nullptr;
  int variant = 0;

  bool operator==(const Path&) const = default;
};

Path PathOf(const Chain& chain, const ProjectionInput& input, const Product& product) {
  const Queue& queue = chain.queue();
  const TensorType type = product.first.matrix.type;
  const Form form = FormOf(type);
  if (chain.Takes(input, product)) return {};
  if (form.family == Family::kFloat) return {LaunchFloatMatMul, static_cast<int>(type)};
  if (queue.has_warp_groups() && hopper::ServesSuperBlocks(form))
    return {hopper::LaunchSuperBlocks};
  if (queue.has_warp_groups() && hopper::ServesSmallBlocks(form))
    return {hopper::LaunchSmallBlocks};
  return {LaunchMatMul, static_cast<int>(form.family)};
}

bool HasRoom(std::span<const Product> launch, const Product& next) {
  const auto same_output = [&](const Product& p) { return p.first.out == next.first.out; };
  return launch.size() < kMaxLaunchProducts && std::ranges::none_of(launch, same_output);
}

}  // namespace

void LaunchProjections(Chain& chain, const ProjectionInput& input,
                       std::span<const Projection> projections) {
  const std::vector<Product> products = PairUp(projections);
  for (std::span<const Product> left = products; !left.empty();) {
    const Path path = PathOf(chain, input, left.front());
    size_t count = 1;
    while (count < left.size() && PathOf(chain, input, left[count]) == path &&
           HasRoom(left.first(count), left[count])) {
      ++count;
    }
    path.launch == nullptr ? chain.Add(input, left.first(count))
                           : path.launch(chain.Flush(), input, left.first(count));
    left = left.subspan(count);
  }
}

}  // namespace assay::cuda
