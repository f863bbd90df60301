#pragma once

#include "base/cli.h"

namespace assay {

// Adds `hash`, whose flags and output are llama-gguf-hash's.
void AddHashCommand(Command& tool);

}  // namespace assay
