// Which engines can run a model, as far as its header tells. Nothing here reads a weight, so a
// choice of types can be judged before it is made.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "gguf/model_source.h"
#include "gguf/roles.h"

namespace assay {

enum class Engine { kAssay, kLlamaCpp, kDs4Cuda, kDs4Cpu, kLucebox };

inline constexpr Engine kEngines[] = {Engine::kAssay, Engine::kLlamaCpp, Engine::kDs4Cuda,
                                      Engine::kDs4Cpu, Engine::kLucebox};

// Such as "llama.cpp" or "ds4-cuda".
const char* EngineName(Engine engine);

constexpr bool IsDs4(Engine engine) {
  return engine == Engine::kDs4Cuda || engine == Engine::kDs4Cpu;
}

inline constexpr Roles kExpertRoles[] = {role::kExpertGate, role::kExpertUp, role::kExpertDown};
using ExpertTypes = std::array<TensorType, 3>;  // For those roles.

// What a layer's experts may be in ds4. Its loader accepts more, and the kernels then fail.
std::span<const ExpertTypes> Ds4ExpertTypes(Engine ds4);

struct ModelOutline {
  const Metadata& metadata;
  std::span<const TensorInfo> tensors;
  size_t files = 1;
};

struct Verdict {
  bool runs = true;
  std::string reason;  // Why not or, if it runs, on what condition. Empty for none.
};

Verdict JudgeEngine(Engine engine, const ModelOutline& model);

}  // namespace assay
