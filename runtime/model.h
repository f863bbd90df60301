#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/backend.h"
#include "runtime/arena.h"
#include "runtime/keys_read.h"
#include "runtime/model_file.h"

namespace assay {

class ExpertStore;

struct ModelOptions {
  // DeepSeek V4 takes its cached rows through FP8, and its indexer through FP4, as in training.
  // This changes the bits. For another architecture it is an error.
  bool simulate_low_precision = false;
  // Leaves any routed experts to PlaceExperts(), instead of putting them on the back end.
  bool place_experts_later = false;
};

// Where attention stops seeing every earlier position. Zero means never.
struct Horizons {
  int window = 0;
  int selection = 0;  // The number of tokens at which an indexer first leaves a row out.
};

struct ContextLimits {
  int capacity = 0;  // Positions.
  int batch = 0;     // Tokens in one pass.
  int rewind = 0;    // Tokens that a sequence can step back without losing what a ring held.

  // The positions that a cache must keep for a window.
  int RingFor(int window) const { return window + std::max(batch, rewind); }
};

// Consecutive tokens of one sequence. Pointers are to the back end's memory.
struct Batch {
  const int32_t* tokens = nullptr;
  const int32_t* position = nullptr;  // Of the first token, and then of the first output.
  int count = 0;
  int first_output = 0;  // Tokens before this one only fill the caches.
  int32_t* fault = nullptr;

  Batch Outputs() const {
    return {tokens + first_output, position + 1, count - first_output, 0, fault};
  }
};

constexpr int32_t kLogitsSite = Fault::kNone - 1;

// The error for what a batch's `fault` holds, if any.
absl::Status FaultStatus(int32_t site);

// The caches and working memory of one sequence. Unless the experts are split, its methods only
// issue operations, so that they can be recorded.
class ForwardPass {
 public:
  virtual ~ForwardPass() = default;

  virtual void RunLayers(const Batch& batch) = 0;

  // The same in steps, for a batch that is a whole sequence: the embedding, and then each layer's
  // attention and feed-forward block in turn. Later steps and the head read only Carried().
  virtual int blocks() const = 0;
  virtual void RunBlock(const Batch& batch, int block) = 0;
  virtual std::vector<std::span<std::byte>> Carried() const = 0;

  // Writes [count][vocabulary] logits for the batch's tokens from `first`, after RunLayers().
  virtual void RunHead(const Batch& batch, int first, int count, float* logits) = 0;

  // A failure of another device than the model's own.
  virtual absl::Status status() const { return absl::OkStatus(); }

  // Of the caches that grow with the sequence, when full, and of the rings.
  size_t growing_bytes() const { return growing_bytes_; }
  size_t ring_bytes() const { return ring_bytes_; }

 protected:
  void Count(size_t cache_bytes, bool is_ring) {
    (is_ring ? ring_bytes_ : growing_bytes_) += cache_bytes;
  }

 private:
  size_t growing_bytes_ = 0;
  size_t ring_bytes_ = 0;
};

// A model's weights on a back end. Run it through a Context.
class Model {
 public:
  // `file` and `backend` must outlive the model.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const GgufReader& file, Backend& backend,
                                                     const ModelOptions& options = {});

  // The same without the rows of its matrices, for a back end that reads them when it needs them.
  static absl::StatusOr<std::unique_ptr<Model>> Outline(const ModelSource& source,
                                                        Backend& backend);

  virtual ~Model() = default;

  virtual Backend& backend() const = 0;
  virtual int vocabulary() const = 0;
  virtual int context_length() const = 0;
  virtual Horizons horizons() const = 0;

  // Null if it has no routed experts.
  virtual const ExpertStore* experts() const = 0;
  ExpertStore* experts() { return const_cast<ExpertStore*>(std::as_const(*this).experts()); }

  // The pass takes its memory from `arena`, and is usable only if that had enough.
  virtual std::unique_ptr<ForwardPass> NewPass(Arena& arena, const ContextLimits& limits) const = 0;

  const KeysRead& keys_read() const { return keys_read_; }
  void set_keys_read(KeysRead keys) { keys_read_ = std::move(keys); }

 private:
  KeysRead keys_read_;
};

}  // namespace assay
