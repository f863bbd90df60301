// The layout of keys and values in the CPU back end: by head, then by tile of kTileKeys positions.
//
// In both products of attention a lane keeps its own sum, to which each word adds four bytes. So
// a tile's keys are [word of channels][key], and its values are [word of keys][channel].
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/arithmetic/attention.h"
#include "kernels/ops.h"

namespace assay::cpu {

// Two limbs, each [words][columns] of four signed bytes. `low` may be null.
struct LimbMatrix {
  int32_t* high;
  int32_t* low;
  int words;
  int columns;
};

struct TileHeader {
  float key_steps[kTileKeys];
  int32_t key_offsets[kTileKeys];  // Takes a query's bias out of its product with the key.
  float value_steps[kTileKeys];
};

struct CacheTile {
  TileHeader* header;
  LimbMatrix keys;
  LimbMatrix values;
};

class CacheLayout {
 public:
  // Channels are padded to whole vectors of any width.
  static constexpr int kChannelMultiple = 16;

  explicit CacheLayout(const CacheShape& shape)
      : shape_(shape),
        key_words_(DivideUp(shape.head_size, 4)),
        channels_(RoundUp(shape.head_size, kChannelMultiple)),
        tiles_(DivideUp(shape.capacity, kTileKeys)) {}

  size_t bytes() const { return tile_bytes() * tiles_ * shape_.kv_heads; }

  size_t tile_bytes() const {
    const int words = 2 * key_limb_words() + (shape_.fine_values ? 2 : 1) * value_limb_words();
    return sizeof(TileHeader) + words * sizeof(int32_t);
  }

  CacheTile Tile(std::byte* cache, int64_t kv_head, int tile) const {
    auto* header =
        reinterpret_cast<TileHeader*>(cache + (kv_head * tiles_ + tile % tiles_) * tile_bytes());
    auto* keys = reinterpret_cast<int32_t*>(header + 1);
    int32_t* low_keys = keys + key_limb_words();
    int32_t* values = low_keys + key_limb_words();
    int32_t* low_values = shape_.fine_values ? values + value_limb_words() : nullptr;
    return {header,
            {keys, low_keys, key_words_, kTileKeys},
            {values, low_values, kTileKeys / 4, channels_}};
  }

 private:
  int key_limb_words() const { return key_words_ * kTileKeys; }
  int value_limb_words() const { return kTileKeys / 4 * channels_; }

  CacheShape shape_;
  int key_words_;
  int channels_;
  int tiles_;
};

}  // namespace assay::cpu
