#pragma once

#include <string>

#include "tests/support/memory_source.h"

namespace assay {

// A type that no one has defined.
inline constexpr auto kUnknownType = static_cast<TensorType>(961);

// Four layers with matrices of `type`, whose bytes differ by type. The norms differ by `seed`.
MemorySource LayeredModel(TensorType type, uint64_t seed = 1);

// Writes it, and returns `path`.
std::string Saved(const ModelSource& model, const std::string& path);

// Writes a tensor of kUnknownType, with 77 bytes of '7', between two of F32, and returns `path`.
std::string SavedWithUnknownType(const std::string& path, uint32_t alignment = 32);

// The bytes of a tensor in the file.
std::string StoredBytes(const std::string& path, const std::string& tensor);

}  // namespace assay
