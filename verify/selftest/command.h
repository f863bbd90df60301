#pragma once

#include "base/cli.h"

namespace assay::selftest {

// Adds `selftest` to gguf-verify.
void AddCommand(Command tool);

}  // namespace assay::selftest
