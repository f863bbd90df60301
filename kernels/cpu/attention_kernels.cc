#include "kernels/cpu/attention_kernels.h"

#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#if ASSAY_CPU_TARGET
#include "kernels/cpu/softmax-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const AttentionKernels* GetAttentionKernels() {
#if ASSAY_CPU_TARGET
  return &kAttentionKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {

HWY_EXPORT(GetAttentionKernels);

const AttentionKernels* BestAttentionKernels() {
  return HWY_DYNAMIC_DISPATCH(GetAttentionKernels)();
}

}  // namespace assay::cpu
#endif
