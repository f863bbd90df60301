assay_library(cpu
  SOURCES attention.cc attention_kernels.cc cpu_backend.cc packing.cc product_kernels.cc
    projection.cc weight_arena.cc
  DEPS assay_scalar
  PRIVATE_DEPS assay_decode assay_gguf assay_simd)
# No value changes, but GCC may then vectorize the arithmetic's loops that choose between floats.
target_compile_options(assay_cpu PRIVATE -fno-trapping-math)
