assay_library(feedback
  SOURCES group_format.cc row_tile.cc scalar_panels.cc simd_panels.cc
  DEPS assay_encode
  PRIVATE_DEPS assay_simd)
