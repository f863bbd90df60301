assay_library(cpu
  SOURCES attention.cc cpu_backend.cc dot_extension.cc float_product.cc kernels.cc latent.cc
    packing.cc projection.cc weight_arena.cc
  DEPS assay_scalar
  PRIVATE_DEPS assay_decode assay_gguf assay_simd)
# No value changes, but GCC may then vectorize the arithmetic's loops that choose between floats.
# A property of the sources, because -fno-fast-math would undo an option of the target.
set_source_files_properties(dot_extension.cc kernels.cc
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
