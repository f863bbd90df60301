#include "kernels/cpu/latent_kernels.h"

#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/latent_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if ASSAY_CPU_TARGET
#include "kernels/cpu/latent-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const LatentKernels* GetLatentKernels() {
#if ASSAY_CPU_TARGET
  return &kLatentKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(GetLatentKernels);

const LatentKernels* BestLatentKernels() { return HWY_DYNAMIC_DISPATCH(GetLatentKernels)(); }

}  // namespace assay::cpu
#endif
