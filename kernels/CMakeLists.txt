assay_library(decode SOURCES decode.cc)

add_subdirectory(simd)
add_subdirectory(cpu)
add_subdirectory(cuda)

assay_library(device SOURCES device.cc DEPS assay_base PRIVATE_DEPS assay_gpus assay_simd)

add_subdirectory(encode)
