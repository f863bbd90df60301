#include "kernels/cpu/kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define ASSAY_DOT_EXTENSION 1
#include "kernels/cpu/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dot_extension.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#define ASSAY_EXTENSIBLE_TARGET (ASSAY_CPU_TARGET && (HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX2))

#if ASSAY_EXTENSIBLE_TARGET
#include "kernels/cpu/kernels-inl.h"
#endif

namespace assay::cpu::HWY_NAMESPACE {

const Kernels* GetExtendedKernels() {
#if ASSAY_EXTENSIBLE_TARGET
  return &extended::kKernels;
#else
  return nullptr;
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace assay::cpu {
namespace {

bool HasDotExtension() {
#if defined(__x86_64__)
  constexpr unsigned kAvxVnni = 1 << 4;
  unsigned eax = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 1, &eax, &other, &other, &other) != 0 && (eax & kAvxVnni) != 0;
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace

HWY_EXPORT(GetExtendedKernels);

const Kernels* ExtendedKernels() {
  return HasDotExtension() ? HWY_DYNAMIC_DISPATCH(GetExtendedKernels)() : nullptr;
}

}  // namespace assay::cpu
#endif
