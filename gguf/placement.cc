#include "gguf/placement.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "gguf/foreign_files.h"
#include "gguf/fork_types.h"
#include "gguf/format.h"

namespace assay {
namespace {

using Location = GgufIndex::Location;

// Sizes a tensor that has `room` before the next one or the file's end.
class Sizer {
 public:
  explicit Sizer(int64_t alignment) : alignment_(alignment) {}

  void Size(const TensorInfo& tensor, int64_t room, Location& location) {
    if (FindType(tensor.type) != nullptr) {
      location.bytes = tensor.bytes();
      return;
    }
    const ForkType* fork = FindForkType(tensor.type);
    const std::optional<int64_t> bytes =
        fork == nullptr ? std::nullopt : fork->Bytes(tensor.columns(), tensor.rows());
    if (bytes && *bytes <= room && room <= AlignUp(*bytes, alignment_)) {
      borne_out_.insert(tensor.type);
    } else if (!bytes || *bytes <= room || !borne_out_.contains(tensor.type)) {
      // We know only that it takes some room.
      location.bytes = std::max<int64_t>(room, 1);
      location.exact = false;
      return;
    }
    location.bytes = *bytes;
  }

 private:
  const int64_t alignment_;
  absl::flat_hash_set<TensorType> borne_out_;
};

}  // namespace

absl::StatusOr<std::vector<Location>> PlaceTensors(const Header& header,
                                                   const GgufIndex::Part& part) {
  std::vector<Location> locations(header.tensors.size());
  std::vector<size_t> order;  // Of the tensors that have weights.
  order.reserve(locations.size());
  for (size_t i = 0; i < locations.size(); ++i) {
    const TensorInfo& tensor = header.tensors[i];
    const uint64_t offset = header.offsets[i];
    if (offset > kMaxFileBytes) {
      return InvalidInput("the file is damaged: tensor %s has the offset %d", tensor.name, offset);
    }
    if (offset % part.alignment != 0) {
      return InvalidInput("the offset %d of tensor %s is not aligned to %d", offset, tensor.name,
                          part.alignment);
    }
    locations[i].offset = part.data_offset + static_cast<int64_t>(offset);
    if (tensor.elements() != 0) order.push_back(i);
  }
  const auto offset_of = [&](size_t tensor) { return locations[tensor].offset; };
  if (!std::ranges::is_sorted(order, {}, offset_of)) std::ranges::stable_sort(order, {}, offset_of);
  Sizer sizer(part.alignment);
  for (size_t at = 0; at < order.size(); ++at) {
    const TensorInfo& tensor = header.tensors[order[at]];
    Location& location = locations[order[at]];
    const bool last = at + 1 == order.size();
    const int64_t limit = last ? part.size : locations[order[at + 1]].offset;
    sizer.Size(tensor, limit - location.offset, location);
    const int64_t end = location.offset + location.bytes;
    if (end <= limit) continue;
    if (!last) {
      return InvalidInput("tensor %s overlaps %s", header.tensors[order[at + 1]].name, tensor.name);
    }
    return InvalidInput("the file is truncated: it has %d bytes, but tensor %s ends at %d%s",
                        part.size, tensor.name, end, AdviceOnPieces(part.path));
  }
  return locations;
}

}  // namespace assay
