#include "kernels/cpu/row_kernels.h"

#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if ASSAY_CPU_TARGET
#include "kernels/cpu/argmax-inl.h"
#include "kernels/cpu/routes-inl.h"
#include "kernels/cpu/streams-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const RowKernels* GetRowKernels() {
#if ASSAY_CPU_TARGET
  static constexpr RowKernels kKernels = {NormalizeToken, Argmax,        Route,
                                          SumRoutes,      UpdateStreams, MixInput};
  return &kKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(GetRowKernels);

const RowKernels* BestRowKernels() { return HWY_DYNAMIC_DISPATCH(GetRowKernels)(); }

}  // namespace assay::cpu
#endif
