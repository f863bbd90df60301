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
        next.matrix.rows == last->first.matrix.rows) {
      last->second = next;
      last->paired = true;
    } else {
      products.push_back({.first = next});
    }
  }
  return products;
}

// Products with the same route can share a launch, or at least their rounded input.
struct Route {
  bool mat_vec;
  Family family;

  bool operator==(const Route&) const = default;
};

Route RouteOf(const Queue& queue, const ProjectionInput& input, const Product& product) {
  const Family family = FormOf(product.first.matrix.type).family;
  if (!FitsMatVec(queue, input, product)) return {false, family};
  // One kernel serves both quantized families.
  return {true, family == Family::kFloat ? family : Family::kSuperBlock};
}

bool HasRoom(std::span<const Product> launch, const Product& next) {
  const auto same_output = [&](const Product& p) { return p.first.out == next.first.out; };
  return launch.size() < kMaxMatVecProducts && std::ranges::none_of(launch, same_output);
}

}  // namespace

void LaunchProjections(Queue& queue, const ProjectionInput& input,
                       std::span<const Projection> projections) {
  const std::vector<Product> products = PairUp(projections);
  for (std::span<const Product> left = products; !left.empty();) {
    const Route route = RouteOf(queue, input, left.front());
    size_t count = 1;
    while (count < left.size() && RouteOf(queue, input, left[count]) == route &&
           (!route.mat_vec || HasRoom(left.first(count), left[count]))) {
      ++count;
    }
    if (route.mat_vec) {
      LaunchMatVec(queue, input, left.first(count));
    } else if (route.family == Family::kFloat) {
      LaunchFloatMatMul(queue, input, left.first(count));
    } else {
      LaunchMatMul(queue, input, left.first(count));
    }
    left = left.subspan(count);
  }
}

}  // namespace assay::cuda
