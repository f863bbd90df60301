// The fields of a block, one to a byte, as an encoder hands them to the block's Pack().
// Each is padded to a whole number of the widest vectors.
#pragma once

#include <cstdint>

#include "kernels/portable.h"

namespace assay {

struct alignas(64) UnpackedSmallBlock {
  uint8_t levels[32];
  uint16_t d, min;
};

struct alignas(64) UnpackedSuperBlock {
  uint8_t levels[256];
  uint8_t scales[16];  // Counted from the lowest code, which is negative in a form without mins.
  uint8_t mins[16];
  uint16_t d, dmin;
};

// Packs bits `first` and up of 8 / kBits runs of kRun values into kRun bytes, the first run lowest.
template <int kBits, int kRun>
ASSAY_PORTABLE void SetFields(const void* values, int first, uint8_t* bytes) {
  constexpr uint32_t kMask = ((1 << kBits) - 1) * 0x01010101U;
  uint32_t runs[8 / kBits][kRun / 4];
  uint32_t words[kRun / 4] = {};
  memcpy(runs, values, sizeof(runs));
  for (int run = 0; run < 8 / kBits; ++run) {
    for (int i = 0; i < kRun / 4; ++i) words[i] |= (runs[run][i] >> first & kMask) << (run * kBits);
  }
  memcpy(bytes, words, sizeof(words));
}

}  // namespace assay
