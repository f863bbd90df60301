#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/random.h"
#include "tests/support/memory_source.h"

namespace assay {

// Adds a tensor of random blocks. If its type is 105 or 106, it gets random codebooks in both
// modes.
void AddRandomBlocks(TensorInfo tensor, Random& random, MemorySource& model);

// Layers of three experts of types 105 and 106, and a norm. For deepseek4, attention matrices of
// those types too. It is a valid file, but no model to run.
MemorySource RandomMixModel(uint64_t seed, const std::string& architecture = "deepseek4",
                            uint32_t layers = 3);

// A copy, with a change to each tensor's description.
MemorySource Changed(const ModelSource& model, const std::function<void(TensorInfo&)>& change);

// Writes deepseek4's tables as loose files beside the model, and returns `path`.
std::string SavedWithLooseTables(const ModelSource& model, const std::string& path);

// Fails the test unless each tensor of `expected` is in `found`, with its bytes and codebooks.
void ExpectSameTensors(const ModelSource& expected, const ModelSource& found);

}  // namespace assay
