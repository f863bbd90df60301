#pragma once

#include "base/cli.h"
#include "verify/session.h"

namespace assay::measure {

// Each gives a subcommand its own options and its work. `session` holds those that run the model.
void SetUpKld(Command command, const SessionOptions* session);
void SetUpImatrix(Command command, const SessionOptions* session);

}  // namespace assay::measure
