#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "verify/locate/tracer.h"

namespace assay::locate {

// Past the random models' window, and the first row that their indexer leaves out.
inline constexpr int kTokens = 48;

inline constexpr const char* kKinds[] = {"gpt2", "qwen3moe", "gemma4", "deepseek4"};

// A small random model, and a sequence for it.
struct Sample {
  explicit Sample(const std::string& kind);

  TempDir folder;
  std::unique_ptr<GgufReader> file;
  std::vector<int32_t> tokens;
};

// The sample's model on a tracer. With a `helper`, that back end has the first half of the experts.
struct TracedModel {
  TracedModel(const Sample& sample, Backend& backend, Backend* helper = nullptr);

  OpTrace Trace(int batch);

  const Sample& sample;
  Tracer tracer;
  std::unique_ptr<Model> model;
  std::unique_ptr<Context> context;
};

}  // namespace assay::locate
