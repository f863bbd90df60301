// The file of `llama-perplexity --kl-divergence-base`: a model's log-probabilities for a text.
//
// It is little-endian: "_logits_", the chunk length, the vocabulary, the number of chunks and all
// their tokens, as int32. A row follows for each scored token: a float32 step and a float32 floor,
// then a uint16 number of steps for each entry of the vocabulary, padded to an even count.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mapped_file.h"
#include "base/output_file.h"
#include "runtime/divergence.h"
#include "runtime/text_chunks.h"

namespace assay::measure {

// The logits from the middle of a chunk onwards are scored, each against the token after it.
constexpr int kMinChunkLength = 3;
constexpr int FirstScored(int length) { return length / 2; }
constexpr int ScoredPerChunk(int length) { return length - 1 - FirstScored(length); }

// A row keeps this many nats below its likeliest token, and raises all others to that floor.
constexpr float kBaseRange = 16;

struct BaseLayout {
  int32_t length = 0;
  int32_t vocabulary = 0;
  int32_t chunks = 0;

  int64_t row_bytes() const { return 8 + 4 * ((int64_t{vocabulary} + 1) / 2); }
  int64_t RowOffset(int64_t row) const;
};

class BaseReader {
 public:
  static bool Recognizes(const MappedFile& file);

  // Takes the first `max_chunks`, or all for zero. The file may end after those.
  static absl::StatusOr<BaseReader> Open(MappedFile file, int max_chunks);

  int length() const { return layout_.length; }
  int vocabulary() const { return layout_.vocabulary; }
  const std::vector<int32_t>& tokens() const { return tokens_; }

  // Fills `logs` for a scored token, counted over all chunks, and returns its likeliest successor.
  // Thread-safe.
  absl::StatusOr<int32_t> ReadRow(int64_t row, std::span<float> logs) const;

 private:
  explicit BaseReader(MappedFile file) : file_(std::move(file)) {}

  absl::Status ReadHeader(int max_chunks);

  MappedFile file_;
  BaseLayout layout_;
  std::vector<int32_t> tokens_;
};

class BaseWriter {
 public:
  // Fails at once if the disk has no room for all rows.
  static absl::StatusOr<BaseWriter> Create(OutputFile file, const TextChunks& text, int vocabulary);

  // `scratch` has a place for each entry of the vocabulary. Thread-safe.
  absl::Status WriteRow(int64_t row, const LogSoftmax& logs, std::span<float> scratch);

  absl::Status Publish() { return file_.Publish(); }

 private:
  BaseWriter(OutputFile file, BaseLayout layout) : file_(std::move(file)), layout_(layout) {}

  OutputFile file_;
  BaseLayout layout_;
};

}  // namespace assay::measure
