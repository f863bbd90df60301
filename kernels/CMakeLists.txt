assay_library(decode SOURCES decode.cc DEPS assay_gguf)

assay_library(arithmetic SOURCES arithmetic/mix.cc)

add_subdirectory(simd)
add_subdirectory(scalar)
add_subdirectory(cpu)
add_subdirectory(cuda)

assay_library(device SOURCES device.cc DEPS assay_base PRIVATE_DEPS assay_gpus assay_simd)
assay_library(backend
  SOURCES bandwidth.cc open_backend.cc
  DEPS assay_arithmetic assay_device
  PRIVATE_DEPS assay_scalar assay_cpu assay_cuda assay_gpus)

add_subdirectory(encode)
add_subdirectory(feedback)
add_subdirectory(cases)
