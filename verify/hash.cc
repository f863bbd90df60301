#include "verify/hash.h"

#include <xxhash.h>

#include "absl/strings/str_format.h"

namespace assay {

uint64_t HashBytes(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string HexHash(std::span<const std::byte> bytes) {
  return absl::StrFormat("%016x", HashBytes(bytes));
}

}  // namespace assay
