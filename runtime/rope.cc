#include "runtime/rope.h"

#include <string>

#include "base/float_mode.h"
#include "kernels/math/wide.h"

namespace assay {
namespace {

double LinearFactor(Hyperparameters& keys) {
  const std::string type = keys.Text("rope.scaling.type", "linear");
  if (type == "none") return 1;
  keys.Require(type == "linear", "rope.scaling.type",
               absl::StrFormat("is '%s', which Assay cannot run", type));
  return keys.Positive("rope.scaling.factor", keys.Positive("rope.scale_linear", 1.0F));
}

}  // namespace

std::vector<double> ReadRopeFrequencies(Hyperparameters& keys, WeightLoader& weights,
                                        int head_size) {
  // Keeps angles within the range of wide::SinCos() at any position.
  constexpr double kMaxFrequency = 1024;
  const ScopedDefaultFloatMode float_mode;
  const int dimensions = keys.Size("rope.dimension_count", head_size);
  keys.Require(dimensions % 2 == 0 && dimensions <= head_size, "rope.dimension_count",
               absl::StrFormat("is %d, not an even number up to %d", dimensions, head_size));
  keys.RequireAbsentOr("rope.scaling.attn_factor", 1);
  const double base = keys.Positive("rope.freq_base", 10000.0F);
  const double factor = LinearFactor(keys);
  if (!keys.status().ok()) return {};

  std::vector<float> divisors(dimensions / 2, 1);
  if (const std::string name = "rope_freqs.weight"; weights.Has(name)) {
    divisors = weights.ReadVector(name, dimensions / 2);
  }
  std::vector<double> frequencies;
  for (int pair = 0; pair < std::ssize(divisors); ++pair) {
    const double frequency = wide::Pow(base, -2.0 * pair / dimensions) / factor / divisors[pair];
    keys.Require(frequency >= 0 && frequency <= kMaxFrequency, "rope.freq_base",
                 absl::StrFormat("and the rope scaling give the frequency %g", frequency));
    frequencies.push_back(frequency);
  }
  return frequencies;
}

std::vector<Rotation> RopeTable(const std::vector<double>& frequencies, int positions) {
  const ScopedDefaultFloatMode float_mode;
  std::vector<Rotation> table;
  table.reserve(frequencies.size() * positions);
  for (int position = 0; position < positions; ++position) {
    for (const double frequency : frequencies) {
      const auto [sin, cos] = wide::SinCos(position * frequency);
      table.push_back({static_cast<float>(cos), static_cast<float>(sin)});
    }
  }
  return table;
}

}  // namespace assay
