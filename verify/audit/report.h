// What `audit` prints. An engine's words stay text in each form.
#pragma once

#include <string>

#include "verify/audit/results.h"

namespace assay::audit {

std::string OutcomeText(const Outcome& outcome);
std::string OutcomeJson(const Outcome& outcome);
std::string OutcomeJunit(const Outcome& outcome);

}  // namespace assay::audit
