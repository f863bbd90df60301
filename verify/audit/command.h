#pragma once

#include "base/cli.h"
#include "verify/session.h"

namespace assay::audit {

// Gives `audit` its own options and its work. `session` holds those that choose the reference.
void SetUpCommand(Command command, const SessionOptions* session);

}  // namespace assay::audit
