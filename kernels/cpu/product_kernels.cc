#include "kernels/cpu/product_kernels.h"

#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if ASSAY_CPU_TARGET
#include "kernels/cpu/multiply-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const ProductKernels* GetProductKernels() {
#if ASSAY_CPU_TARGET
  return &kProductKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(GetProductKernels);

const ProductKernels* BestProductKernels() { return HWY_DYNAMIC_DISPATCH(GetProductKernels)(); }

}  // namespace assay::cpu
#endif
