// Runs random models, and keeps their logits as bits.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/context.h"
#include "runtime/random_model.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"

namespace assay {

using LogitBits = std::vector<uint32_t>;

inline constexpr int kRandomVocabulary = RandomSizes().vocabulary;

std::vector<int32_t> RandomTokens(int count, uint64_t seed = 1);

absl::StatusOr<LogitBits> LogitsOf(Context& context, std::span<const int32_t> tokens,
                                   size_t first_wanted = 0);

// In a new context whose rings are as short as the batch allows.
absl::StatusOr<LogitBits> LogitsOf(const Model& model, std::span<const int32_t> tokens, int batch,
                                   size_t first_wanted = 0);

class SavedModel {
 public:
  explicit SavedModel(const RandomModel& model, const ModelOptions& options = {});

  const GgufReader& file() const { return *file_; }
  absl::StatusOr<std::unique_ptr<Model>> Load(Backend& backend) const;
  absl::StatusOr<LogitBits> Logits(Backend& backend, std::span<const int32_t> tokens, int batch,
                                   size_t first_wanted = 0) const;

 private:
  TempDir folder_;
  std::unique_ptr<GgufReader> file_;
  ModelOptions options_;
};

class LogitsTest : public BackendTest {
 protected:
  // The scalar back end runs all `count` tokens at once, so none of its rings wraps.
  void ExpectTheDefinition(const SavedModel& model, int count, const std::vector<int>& batches);
};

}  // namespace assay
