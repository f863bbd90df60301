// Makes an importance matrix by watching the products of a running model.
#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "gguf/imatrix.h"
#include "runtime/text_chunks.h"
#include "verify/measure/input_squares.h"
#include "verify/session.h"

namespace assay::measure {

class Collector {
 public:
  // The output matrix gets an entry only `with_output`.
  explicit Collector(bool with_output) : with_output_(with_output) {}

  // For SessionOptions::wrap. The collector must outlive the session, which makes no logits.
  std::unique_ptr<Backend> Wrap(std::unique_ptr<Backend> backend);

  absl::StatusOr<Imatrix> Run(Session& session, const TextChunks& text,
                              absl::FunctionRef<void()> after_chunk);

 private:
  class Tap;

  bool with_output_;
  std::optional<InputSquares> squares_;  // While a text runs.
  absl::Status status_;
};

}  // namespace assay::measure
