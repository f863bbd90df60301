#include "convert/architectures/rope.h"

#include <algorithm>
#include <numbers>

#include "kernels/math/wide.h"

namespace assay {
namespace {

const char* SectionKey(const Config& config) {
  return config.json()["rope_scaling"].is_null() ? "rope_parameters" : "rope_scaling";
}

// What each frequency is divided by. Those that turn often within the original context stay, the
// slow ones are stretched by the factor, and those between are blended.
std::vector<float> Llama3Divisors(const Config& rope, double base, uint32_t head_size,
                                  double original_context) {
  const double factor = rope.Positive("factor");
  const double low = rope.Positive("low_freq_factor");
  const double high = rope.Positive("high_freq_factor");
  if (high < low) rope.Refuse("high_freq_factor", "must not be below low_freq_factor");
  std::vector<float> divisors;
  for (uint32_t i = 0; i < head_size; i += 2) {
    const double wavelength =
        2 * std::numbers::pi * wide::Pow(base, static_cast<double>(i) / head_size);
    const double turns = original_context / wavelength;
    const double kept =
        turns >= high ? 1 : std::max(turns - low, 0.0) / std::max(high - low, 1e-30);
    divisors.push_back(static_cast<float>(1 / ((1 - kept) / factor + kept)));
  }
  return divisors;
}

}  // namespace

Config RopeSection(const Config& config) {
  const char* key = SectionKey(config);
  Config rope = config.Section(key);
  if (!rope.json().is_null() && !rope.json().is_object()) config.Refuse(key, "must be an object");
  return rope;
}

const char* RopeTypeKey(const Config& rope) {
  return rope.json().Has("rope_type") ? "rope_type" : "type";
}

void AddRope(const Config& config, const RopeOptions& options, Blueprint& model) {
  const Config rope = RopeSection(config);
  if (std::ranges::any_of(rope.json().items(), &JsonTree::is_object)) {
    config.Refuse(SectionKey(config), "all layers must have the same positions");
  }
  for (const Config& place : {config, rope}) {
    if (place.Positive("partial_rotary_factor", 1) != 1) {
      place.Refuse("partial_rotary_factor", "only 1 is supported");
    }
  }
  config.Require("rope_interleaved", false);

  const double base =
      rope.Positive("rope_theta", config.Positive("rope_theta", options.default_base));
  model.Set("rope.dimension_count", options.head_size);
  model.Set("rope.freq_base", static_cast<float>(base));

  const char* type_key = RopeTypeKey(rope);
  const std::string type = options.llama3_scaling
                               ? rope.Choice(type_key, {"default", "linear", "llama3"})
                               : rope.Choice(type_key, {"default", "linear"});
  if (type == "linear") {
    model.Set("rope.scaling.type", type);
    model.Set("rope.scaling.factor", static_cast<float>(rope.Positive("factor")));
  } else if (type == "llama3") {
    const char* original = "original_max_position_embeddings";
    const uint32_t context = config.Size(original, rope.Size(original, options.context));
    model.computed.emplace_back("rope_freqs.weight",
                                Llama3Divisors(rope, base, options.head_size, context));
  }
}

}  // namespace assay
