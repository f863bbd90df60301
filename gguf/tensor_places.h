#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "gguf/reader.h"

namespace assay {

// Leads back from an address within GgufReader::TensorBytes() to its tensor.
class TensorPlaces {
 public:
  struct Place {
    size_t tensor = 0;
    int64_t offset = 0;
  };

  explicit TensorPlaces(const GgufReader& file) {
    for (size_t i = 0; i < file.tensors().size(); ++i) {
      if (const auto bytes = file.TensorBytes(i); bytes.ok() && !bytes->empty()) {
        starts_[bytes->data()] = i;
      }
    }
  }

  Place Of(const std::byte* address) const {
    const auto& [start, tensor] = *std::prev(starts_.upper_bound(address));
    return {tensor, address - start};
  }

 private:
  std::map<const std::byte*, size_t> starts_;
};

}  // namespace assay
