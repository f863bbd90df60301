// The digests that llama-gguf-hash makes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace assay {

// In the order of a manifest's lines.
enum class Algorithm { kXxh64, kSha1, kSha256, kUuid };

struct AlgorithmInfo {
  Algorithm algorithm;
  const char* name;
  size_t length;  // Of a digest as text.
};

inline constexpr AlgorithmInfo kAlgorithms[] = {{Algorithm::kXxh64, "xxh64", 16},
                                                {Algorithm::kSha1, "sha1", 40},
                                                {Algorithm::kSha256, "sha256", 64},
                                                {Algorithm::kUuid, "uuid", 36}};

inline const char* NameOf(Algorithm algorithm) {
  return kAlgorithms[static_cast<int>(algorithm)].name;
}

class Digest {
 public:
  // Fails if the system's policy forbids the algorithm.
  static absl::StatusOr<std::unique_ptr<Digest>> Create(Algorithm algorithm);

  virtual ~Digest() = default;

  virtual void Add(std::span<const std::byte> bytes) = 0;

  // In lower-case hex. The digest then starts anew.
  virtual std::string Finish() = 0;
};

}  // namespace assay
