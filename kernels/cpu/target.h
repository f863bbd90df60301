// Whether the kernels compile for the Highway target at hand. They need a fused multiply-add and
// little-endian vectors of a fixed width; the scalar back end serves all other machines.
#pragma once

#define ASSAY_CPU_TARGET \
  (HWY_NATIVE_FMA && !HWY_HAVE_SCALABLE && (HWY_ARCH_X86 || HWY_ARCH_ARM_A64))

// See ExtendedKernels().
#ifdef ASSAY_DOT_EXTENSION
#define ASSAY_CPU_NAMESPACE HWY_NAMESPACE::extended
#else
#define ASSAY_DOT_EXTENSION 0
#define ASSAY_CPU_NAMESPACE HWY_NAMESPACE
#endif

#define ASSAY_UNROLLED _Pragma("GCC unroll 16")
#define ASSAY_NOT_UNROLLED _Pragma("GCC unroll 1")
