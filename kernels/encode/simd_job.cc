#include "kernels/encode/job.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/encode/simd_job.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// Where Highway's MulAdd rounds twice, only the scalar code gives the right bytes.
#if HWY_NATIVE_FMA
#include "kernels/encode/job-inl.h"
#else
namespace assay::HWY_NAMESPACE {
inline bool RunJob(const EncodeJob& job) { return EncodeScalar(job); }
}  // namespace assay::HWY_NAMESPACE
#endif

#if HWY_ONCE
namespace assay {

HWY_EXPORT(RunJob);

bool EncodeSimd(const EncodeJob& job) { return HWY_DYNAMIC_DISPATCH(RunJob)(job); }

}  // namespace assay
#endif
