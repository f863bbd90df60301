// A download that reserves its room first leaves zeros wherever data never arrived. Models have
// zeros too, but in whole rows or columns, and not across tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gguf/reader.h"
#include "inspect/check/findings.h"

namespace assay {

// Offsets into one tensor's bytes.
struct ZeroRun {
  int64_t begin = 0;
  int64_t end = 0;
};

// Those that are long or touch an end of `bytes`, which start at `offset` in their tensor.
std::vector<ZeroRun> FindZeroRuns(std::span<const std::byte> bytes, int64_t offset);

// Appends runs that come after those in the list, and joins any two that meet.
void AppendZeroRuns(std::span<const ZeroRun> more, std::vector<ZeroRun>& runs);

// `runs` has a list for each tensor.
void JudgeZeroRuns(const GgufReader& model, std::span<const std::vector<ZeroRun>> runs,
                   Findings& findings);

}  // namespace assay
