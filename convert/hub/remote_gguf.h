// Reads the headers of a GGUF file or split set over HTTP, with any loose tables, and no tensor.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "convert/hub/settings.h"
#include "gguf/index.h"

namespace assay {

// True for an http:// or https:// URL, and for hf:owner/name[@revision]/file.gguf.
bool IsRemoteName(const std::string& name);

// A URL's query goes to every part, and is left out of paths and messages: it may be a credential.
absl::StatusOr<GgufIndex> ReadRemoteIndex(const std::string& name, SplitParts parts,
                                          const HubSettings& settings,
                                          const ReadOptions& options = {});

}  // namespace assay
