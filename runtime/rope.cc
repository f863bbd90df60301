#include "runtime/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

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

// `divisor(pair)` slows a pair down.
template <typename Divisor>
std::vector<double> Frequencies(Hyperparameters& keys, const std::string& base_key, double base,
                                int dimensions, double factor, Divisor divisor) {
  // Keeps angles within the range of wide::SinCos() at any position.
  constexpr double kMaxFrequency = 1024;
  std::vector<double> frequencies;
  for (int pair = 0; pair < dimensions / 2 && keys.status().ok(); ++pair) {
    const double frequency = wide::Pow(base, -2.0 * pair / dimensions) / factor / divisor(pair);
    keys.Require(frequency >= 0 && frequency <= kMaxFrequency, base_key,
                 absl::StrFormat("and the rope scaling give the frequency %g", frequency));
    frequencies.push_back(frequency);
  }
  return frequencies;
}

}  // namespace

int ReadRopeDimensions(Hyperparameters& keys, int head_size, const std::string& suffix) {
  const std::string key = "rope.dimension_count" + suffix;
  const int dimensions = keys.Size(key, head_size);
  keys.Require(dimensions % 2 == 0 && dimensions <= head_size, key,
               absl::StrFormat("is %d, not an even number up to %d", dimensions, head_size));
  return dimensions;
}

std::vector<double> ReadRopeFrequencies(Hyperparameters& keys, WeightLoader& weights, int head_size,
                                        const std::string& suffix) {
  const ScopedDefaultFloatMode float_mode;
  const int dimensions = ReadRopeDimensions(keys, head_size, suffix);
  keys.RequireAbsentOr("rope.scaling.attn_factor", 1);
  const std::string base_key = "rope.freq_base" + suffix;
  const double base = keys.Positive(base_key, 10000.0F);
  const double factor = suffix.empty() ? LinearFactor(keys) : 1;
  if (!keys.status().ok()) return {};

  std::vector<float> divisors;
  if (const std::string name = "rope_freqs.weight"; suffix.empty() && weights.Has(name)) {
    divisors = weights.ReadFloats(name, dimensions / 2);
  }
  divisors.resize(dimensions / 2, 1);
  return Frequencies(keys, base_key, base, dimensions, factor,
                     [&](int pair) { return divisors[pair]; });
}

std::vector<double> YarnFrequencies(Hyperparameters& keys, const char* base_key, float usual_base,
                                    int dimensions, const Yarn& yarn) {
  const ScopedDefaultFloatMode float_mode;
  const double base = keys.Positive(base_key, usual_base);
  keys.Require(base > 1, base_key, absl::StrFormat("is %g, not above 1", base));
  // The pair that makes so many turns over the original context.
  const auto pair_of = [&](double turns) {
    return dimensions * wide::Log(yarn.original_context / (2 * std::numbers::pi * turns)) /
           (2 * wide::Log(base));
  };
  const double low = std::max(std::floor(pair_of(yarn.beta_fast)), 0.0);
  const double high = std::min(std::ceil(pair_of(yarn.beta_slow)), dimensions - 1.0);
  return Frequencies(keys, base_key, base, dimensions, 1, [&](int pair) {
    const double slowed = std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
    return 1 / (1 - slowed + slowed / yarn.factor);
  });
}

Rope NewRope(Arena& arena, const std::vector<double>& frequencies, int positions, bool adjacent) {
  const ScopedDefaultFloatMode float_mode;
  std::vector<Rotation> table;
  table.reserve(frequencies.size() * positions);
  for (int position = 0; position < positions; ++position) {
    for (const double frequency : frequencies) {
      const auto [sin, cos] = wide::SinCos(position * frequency);
      table.push_back({static_cast<float>(cos), static_cast<float>(sin)});
    }
  }
  return {arena.Copy(table), 2 * static_cast<int>(frequencies.size()), adjacent};
}

}  // namespace assay
