// The layout that Llama brought and others adopted: RMS norms, rotary positions and a gated MLP.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "convert/architectures/blueprint.h"
#include "convert/architectures/experts.h"

namespace assay {

struct DecoderOptions {
  std::string architecture;
  std::optional<uint32_t> default_head_size;  // Otherwise the heads share the width.
  bool any_head_size = true;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool qk_norm = false;
  bool interleave_rotary = false;
  bool llama3_scaling = false;  // The architecture has a place for rope_freqs.
  double default_epsilon = 1e-6;
  double default_rope_base = 10000;
  std::optional<Experts> experts;  // They take the place of the MLP,
  std::set<int64_t> dense_layers;  // except in these layers.
};

Blueprint DescribeDecoder(const Config& config, const DecoderOptions& options);

// The config's sliding window, if it is shorter than the context.
std::optional<uint32_t> SlidingWindow(const Config& config);

// How many layers `layer_types` gives that window, or `fallback` without that key.
int64_t CountSlidingLayers(const Config& config, int64_t fallback);

}  // namespace assay
