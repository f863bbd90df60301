#include "kernels/simd/targets.h"

#include "hwy/highway.h"

namespace assay {

const char* SimdTargetName() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets()[0]); }

}  // namespace assay
