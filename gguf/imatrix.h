// Importance matrices: how large each input of each weight matrix was on some calibration text.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/output_file.h"

namespace assay {

struct Imatrix {
  // Values are as the file has them, NaN included: only a model tells which of them matter.
  struct Entry {
    std::vector<float> sums;  // Of squared inputs, by column, one expert after another.
    // The inputs seen. `sums` has an equal share for each count: one for each expert, or one for
    // all, as in the legacy form.
    std::vector<float> counts;

    float CountAt(size_t sum) const { return counts[sum / (sums.size() / counts.size())]; }
  };

  std::map<std::string, Entry> entries;  // By the name of the weights. There is at least one.
  std::vector<std::string> datasets;     // Often paths on the machine that made the file.
  int64_t chunk_count = 0;               // Zero where the file does not say.
  int64_t chunk_size = 0;
};

// Reads the GGUF form or the legacy one, whichever the file's content is.
absl::StatusOr<Imatrix> ReadImatrix(const std::string& path);

absl::StatusOr<Imatrix> ParseLegacyImatrix(absl::string_view file);

enum class ImatrixForm { kGguf, kLegacy };

// As llama-imatrix does. It needs a chunk size, and the legacy form keeps only the first dataset.
absl::Status WriteImatrix(const Imatrix& imatrix, ImatrixForm form, const std::string& path,
                          const OutputOptions& options);

}  // namespace assay
