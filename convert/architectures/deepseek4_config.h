// The settings of DeepSeek V4 that DeepSeek and transformers spell differently. Each function reads
// both spellings, and has transformers' defaults.
#pragma once

#include <cstdint>
#include <vector>

#include "convert/architectures/blueprint.h"

namespace assay {

// In GGUF, this ratio is what gives a layer overlapping windows and an indexer.
inline constexpr uint32_t kSparseRatio = 4;

// One for each layer. Zero is a layer with only its window.
std::vector<uint32_t> ReadCompressRatios(const Config& config, uint32_t layers);

// How many layers, from the first, route by token.
uint32_t ReadHashLayers(const Config& config, uint32_t layers);

void AddDeepseek4Rope(const Config& config, uint32_t head, uint32_t indexer_head, Blueprint& model);

}  // namespace assay
