// The layout that Llama brought and others adopted: RMS norms, rotary positions and a gated MLP.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "convert/architectures/blueprint.h"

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
};

Blueprint DescribeDecoder(const Config& config, const DecoderOptions& options);

// The config's sliding window, if it is shorter than the context.
std::optional<uint32_t> SlidingWindow(const Config& config);

// How many layers `layer_types` gives that window, or `fallback` without that key.
int64_t CountSlidingLayers(const Config& config, int64_t fallback);

}  // namespace assay
