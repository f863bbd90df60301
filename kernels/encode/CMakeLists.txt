assay_library(encode
  SOURCES encoder.cc job.cc mix_fit.cc mix_rounds.cc scalar_job.cc search.cc simd_job.cc
  DEPS assay_device assay_gguf
  PRIVATE_DEPS assay_decode assay_simd)
# Lets the float conversions vectorize. No value depends on it.
set_source_files_properties(simd_job.cc PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

if(ASSAY_CUDA)
  target_sources(assay_encode PRIVATE cuda_encoder.cc cuda_job.cu)
  target_link_libraries(assay_encode PRIVATE CUDA::cudart_static)
else()
  target_sources(assay_encode PRIVATE no_cuda_encoder.cc)
endif()
