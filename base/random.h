#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/split_mix.h"

namespace assay {

// Seeded, and the same with every standard library. Compilers evaluate the arguments of a call in
// different orders, so draw for at most one of them.
class Random {
 public:
  explicit Random(uint64_t seed) : source_(seed) {}

  uint64_t Bits() { return source_.Next(); }

  // From `low` to `high`, both included.
  int64_t Int(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(Bits() % (static_cast<uint64_t>(high - low) + 1));
  }

  float Uniform(float low, float high) {
    return low + (high - low) * (static_cast<float>(Bits() >> 40) * 0x1p-24F);
  }

  // Bell-shaped, with mean 0 and deviation 1: a sum of twelve uniform values.
  float Normal() {
    float sum = 0;
    for (int i = 0; i < 12; ++i) sum += Uniform(-0.5F, 0.5F);
    return sum;
  }

  std::vector<float> Normals(size_t count, float deviation = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = deviation * Normal();
    return values;
  }

  std::vector<std::byte> Bytes(size_t count) {
    std::vector<std::byte> bytes(count);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(Bits());
    return bytes;
  }

 private:
  SplitMix source_;
};

}  // namespace assay
