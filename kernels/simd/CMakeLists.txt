assay_library(simd SOURCES targets.cc DEPS assay_base PkgConfig::hwy)
# The x86 targets before AVX2 have no fused multiply-add, and SVE has no fixed width.
target_compile_definitions(assay_simd PUBLIC
  HWY_WANT_AVX3_DL
  "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
