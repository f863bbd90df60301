#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "kernels/device.h"
#include "runtime/context.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {

struct SessionOptions {
  std::string model;
  std::string device = "auto";
  int threads = 0;
  int batch = Context::kDefaultBatch;
};

// A model file and the device that will run it. The weights and the tokenizer load on first use.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(const SessionOptions& options);

  const GgufReader& file() const { return *file_; }
  const Device& device() const { return device_; }
  ThreadPool& pool() { return pool_; }
  int batch() const { return batch_; }

  absl::StatusOr<const Model*> model();

  // An error if the model has none, or one that we cannot load.
  absl::StatusOr<const Tokenizer*> tokenizer();

  // The session must outlive it.
  absl::StatusOr<std::unique_ptr<Context>> NewContext(int64_t capacity);

 private:
  explicit Session(const SessionOptions& options) : pool_(options.threads), batch_(options.batch) {}

  ThreadPool pool_;
  int batch_;
  Device device_;
  std::unique_ptr<GgufReader> file_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Model> model_;
  std::optional<absl::StatusOr<Tokenizer>> tokenizer_;
};

// Tokenizer::Load, with advice for a model that has none.
absl::StatusOr<Tokenizer> LoadTokenizer(const Metadata& metadata);

}  // namespace assay
