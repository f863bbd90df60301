#include "tests/support/random.h"

namespace assay {

int64_t Random::Int(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(Bits() % (static_cast<uint64_t>(high - low) + 1));
}

float Random::Uniform(float low, float high) {
  return low + (high - low) * (static_cast<float>(Bits() >> 40) * 0x1p-24F);
}

float Random::Normal() {
  float sum = 0;
  for (int i = 0; i < 12; ++i) sum += Uniform(-0.5F, 0.5F);
  return sum;
}

std::vector<float> Random::Normals(size_t count, float deviation) {
  std::vector<float> values(count);
  for (float& value : values) value = deviation * Normal();
  return values;
}

std::vector<std::byte> Random::Bytes(size_t count) {
  std::vector<std::byte> bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(Bits());
  return bytes;
}

}  // namespace assay
