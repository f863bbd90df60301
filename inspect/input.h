#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/index.h"
#include "gguf/reader.h"

namespace assay {

// A local model, or the headers of a remote one.
class Input {
 public:
  // A tensor may lack its codebooks. Whoever needs them asks index().TableFault() first.
  static absl::StatusOr<Input> Open(const std::string& name, SplitParts parts,
                                    ReadOptions options = {});

  const GgufIndex& index() const { return reader_ != nullptr ? reader_->index() : remote_; }

  // Null for a remote model.
  const GgufReader* reader() const { return reader_.get(); }

  // An error for a remote model.
  absl::StatusOr<const GgufReader*> Data() const;

  // Those that an output must not replace.
  std::vector<std::string> files() const;

 private:
  std::unique_ptr<GgufReader> reader_;
  GgufIndex remote_;
};

// The tensor of that name, or else those that it matches as a regular expression. At least one.
// An empty pattern takes all.
absl::StatusOr<std::vector<size_t>> SelectTensors(const GgufIndex& model,
                                                  const std::string& pattern);

}  // namespace assay
