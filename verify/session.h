#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "kernels/device.h"
#include "runtime/context.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/identity.h"
#include "verify/locate/tracer.h"
#include "verify/owners.h"

namespace assay {

struct SessionOptions {
  std::string model;
  std::string device = "auto";
  int threads = 0;
  int batch = Context::kDefaultBatch;
  std::string simd;    // See ChooseSimdTarget().
  bool plain = false;  // Leaves AVX-VNNI and DotProd unused.

  // Starts on identity() and tokenizer() at once, while the device starts and the weights load.
  bool prepare_golden = false;

  // See ParseOwners(). Without owners, the CPU takes the experts that do not fit a GPU.
  std::vector<std::string> expert_owners;
  std::string expert_rates;

  // These two change the bits.
  ReadOptions read;
  bool simulate_low_precision = false;

  // Hears who holds the experts, unless the device has them all.
  std::function<void(absl::string_view)> note = [](absl::string_view /*text*/) {};

  // If set, puts another back end in front of each that the session opens.
  std::function<std::unique_ptr<Backend>(std::unique_ptr<Backend>)> wrap;
};

// A model file and the devices that will run it. The weights and the tokenizer load on first use,
// and the experts with the first context, for which they must leave room.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(const SessionOptions& options);
  ~Session() { abandon_.request_stop(); }

  const GgufReader& file() const { return *file_; }
  const Device& device() const { return device_; }
  Backend& backend() { return *backend_; }
  locate::Tracer& tracer() { return *tracer_; }  // The model runs through it.
  ThreadPool& pool() { return pool_; }
  const SessionOptions& options() const { return options_; }

  // For the contexts to come. The experts leave room only for the first context.
  void set_batch(int batch) { options_.batch = batch; }

  absl::StatusOr<const Model*> model();

  // An error if the model has none, or one that we cannot load.
  absl::StatusOr<const Tokenizer*> tokenizer() const;

  absl::StatusOr<ModelIdentity> identity() const { return identity_.get(); }

  // The session must outlive it.
  absl::StatusOr<std::unique_ptr<Context>> NewContext(int64_t capacity,
                                                      int rewind = Context::kDefaultRewind);

  // Empty if the model has no experts, or before the first context.
  std::vector<OwnerReport> owners() const;
  bool is_split() const;

  // Those of a split model so far: run by the device itself, and by any owner.
  struct RouteCounts {
    int64_t own = 0;
    int64_t all = 0;
  };
  RouteCounts routes() const;

  // Between the host and the device or other GPUs, so far.
  size_t moved_bytes() const;

 private:
  explicit Session(const SessionOptions& options) : options_(options), pool_(options.threads) {}

  void PlanHostWork();
  absl::StatusOr<std::unique_ptr<Backend>> NewBackend(const Device& device);
  absl::Status OpenOwners();
  absl::Status Place(const ContextLimits& limits);

  SessionOptions options_;
  ThreadPool pool_;
  Device device_;
  std::unique_ptr<GgufReader> file_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<locate::Tracer> tracer_;
  std::vector<std::unique_ptr<Backend>> other_backends_;
  std::vector<ExpertOwner> owners_;
  std::unique_ptr<Model> model_;
  absl::Status refusal_;  // Of the load, which is not tried twice.
  // Last, because their threads must end before the rest goes.
  std::stop_source abandon_;
  std::shared_future<absl::StatusOr<ModelIdentity>> identity_;
  std::shared_future<absl::StatusOr<Tokenizer>> tokenizer_;
};

// Tokenizer::Load, with advice for a model that has none.
absl::StatusOr<Tokenizer> LoadTokenizer(const Metadata& metadata);

}  // namespace assay
