#pragma once

#include <cstdint>

#include "tests/support/memory_source.h"

namespace assay {

inline constexpr int kTinyVocabulary = 260;

// One llama layer with random F32 weights. Its tokenizer spells text byte by byte: 1 is BOS, 2 is
// EOS, 3 + b is the byte b, and 259 is a space.
MemorySource TinyModel(uint32_t context_length);

}  // namespace assay
