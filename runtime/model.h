#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gguf/reader.h"
#include "kernels/backend.h"

namespace assay {

struct ContextLimits {
  int capacity = 0;  // Positions.
  int batch = 0;     // Tokens in one pass.
};

// Consecutive tokens of one sequence. Pointers are to the back end's memory.
struct Batch {
  const int32_t* tokens = nullptr;
  const int32_t* position = nullptr;  // Of the first token.
  int count = 0;
  int first_output = 0;  // Tokens before this one only fill the caches.
  int32_t* fault = nullptr;
};

// The caches and working memory of one sequence. Its methods only issue operations, so that they
// can be recorded.
class ForwardPass {
 public:
  virtual ~ForwardPass() = default;

  virtual void RunLayers(const Batch& batch) = 0;

  // Writes [count][vocabulary] logits for the batch's tokens from `first`, after RunLayers().
  virtual void RunHead(const Batch& batch, int first, int count, float* logits) = 0;

  virtual size_t cache_bytes() const = 0;

  // What produced the activation that was found not to be finite at a Fault::site.
  virtual std::string DescribeFault(int32_t site) const = 0;
};

// A model's weights on a back end. Run it through a Context.
class Model {
 public:
  // `file` and `backend` must outlive the model.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const GgufReader& file, Backend& backend);

  virtual ~Model() = default;

  virtual Backend& backend() const = 0;
  virtual int vocabulary() const = 0;
  virtual int context_length() const = 0;
  virtual absl::StatusOr<std::unique_ptr<ForwardPass>> NewPass(ContextLimits limits) const = 0;
};

}  // namespace assay
