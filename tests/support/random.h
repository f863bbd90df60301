#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/split_mix.h"

namespace assay {

// Seeded, and the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : source_(seed) {}

  uint64_t Bits() { return source_.Next(); }
  // From `low` to `high`, both included.
  int64_t Int(int64_t low, int64_t high);
  float Uniform(float low, float high);
  // Bell-shaped, with mean 0 and deviation 1: a sum of twelve uniform values.
  float Normal();

  std::vector<float> Normals(size_t count, float deviation = 1);
  std::vector<std::byte> Bytes(size_t count);

 private:
  SplitMix source_;
};

}  // namespace assay
