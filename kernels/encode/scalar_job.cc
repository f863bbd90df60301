#include "kernels/encode/job-inl.h"

namespace assay {

bool EncodeScalar(const EncodeJob& job) { return single_lane::RunJob(job); }

}  // namespace assay
