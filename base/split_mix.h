#pragma once

#include <cstdint>

namespace assay {

// Steele, Lea and Flood's SplitMix64: a seeded sequence that is the same on every machine.
class SplitMix {
 public:
  explicit SplitMix(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += kStep;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // What Next() gives after `index` earlier calls.
  static uint64_t At(uint64_t seed, uint64_t index) {
    return SplitMix(seed + index * kStep).Next();
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  uint64_t state_;
};

}  // namespace assay
