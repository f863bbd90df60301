#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"

namespace assay {

// Reads KEY=TYPE:VALUE, where TYPE is int, float, bool or str. An int is a u32 if that holds it.
absl::StatusOr<Metadata::Entry> ParseKeyOverride(absl::string_view text);

}  // namespace assay
