// Puts a suite to a model: what `record` and `score` share.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "verify/decode.h"
#include "verify/golden.h"
#include "verify/session.h"
#include "verify/suite.h"

namespace assay {

// Gets an empty context with room for it all, and a case with its prompt. Fills in the reply.
using Replier =
    absl::FunctionRef<absl::Status(Context& context, const ReplyLimits& limits, GoldenCase& turn)>;

// Gives a case for each reply. What cannot be run is refused before the first reply, as far as
// that can be known.
absl::StatusOr<std::vector<GoldenCase>> PlaySuite(Session& session, const Suite& suite,
                                                  Replier replier);

}  // namespace assay
