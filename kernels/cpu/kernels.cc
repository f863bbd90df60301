#include "kernels/cpu/kernels.h"

#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if ASSAY_CPU_TARGET
#include "kernels/cpu/kernels-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const Kernels* GetPlainKernels() {
#if ASSAY_CPU_TARGET
  return &kKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(GetPlainKernels);

const Kernels* PlainKernels() { return HWY_DYNAMIC_DISPATCH(GetPlainKernels)(); }

}  // namespace assay::cpu
#endif
