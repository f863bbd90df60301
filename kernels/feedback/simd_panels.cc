#include "kernels/feedback/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/feedback/simd_panels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if HWY_NATIVE_FMA
#include "kernels/feedback/refit-inl.h"
#include "kernels/feedback/round-inl.h"
#endif

namespace assay::HWY_NAMESPACE {

PanelKernels GetPanelKernels() {
#if HWY_NATIVE_FMA
  return {RoundPanel, RefitPanel};
#else
  return ScalarPanelKernels();  // Highway's MulAdd would round twice.
#endif
}

}  // namespace assay::HWY_NAMESPACE

#if HWY_ONCE
namespace assay {

HWY_EXPORT(GetPanelKernels);

PanelKernels SimdPanelKernels() { return HWY_DYNAMIC_DISPATCH(GetPanelKernels)(); }

}  // namespace assay
#endif
