#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace assay {

// XXH3, 64 bits, seed 0.
uint64_t HashBytes(std::span<const std::byte> bytes);

// The same as 16 hexadecimal digits, as xxhsum prints it.
std::string HexHash(std::span<const std::byte> bytes);

}  // namespace assay
