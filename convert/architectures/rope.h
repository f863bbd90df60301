#pragma once

#include <cstdint>

#include "convert/architectures/blueprint.h"

namespace assay {

struct RopeOptions {
  uint32_t head_size = 0;
  uint32_t context = 0;
  bool llama3_scaling = false;  // Whether it is allowed.
  double default_base = 10000;
};

// `rope_scaling`, or else `rope_parameters`.
Config RopeSection(const Config& config);

// `rope_type`, or else `type`.
const char* RopeTypeKey(const Config& rope);

// Reads rotary positions in both spellings: `rope_theta` with `rope_scaling`, and the
// `rope_parameters` of transformers 5.
void AddRope(const Config& config, const RopeOptions& options, Blueprint& model);

}  // namespace assay
