assay_library(cpu
  SOURCES attention.cc attention_kernels.cc cpu_backend.cc dot_extension.cc latent.cc
    latent_kernels.cc packing.cc product_kernels.cc projection.cc row_kernels.cc weight_arena.cc
  DEPS assay_scalar
  PRIVATE_DEPS assay_decode assay_gguf assay_simd)
# No value changes, but GCC may then vectorize the arithmetic's loops that choose between floats.
# A property of the sources, because -fno-fast-math would undo an option of the target.
set_source_files_properties(
  attention_kernels.cc dot_extension.cc latent_kernels.cc product_kernels.cc row_kernels.cc
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
