assay_library(cpu SOURCES cpu_backend.cc DEPS assay_scalar PRIVATE_DEPS assay_simd)
