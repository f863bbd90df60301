#pragma once

#include <cstddef>
#include <vector>

namespace assay::cpu {

// Room for `count` items, which grows to fit the largest job so far.
template <typename Item>
Item* Reserve(std::vector<Item>& items, size_t count) {
  if (items.size() < count) items.resize(count);
  return items.data();
}

}  // namespace assay::cpu
