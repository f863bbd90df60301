assay_library(scalar
  SOURCES attention.cc projection.cc rows.cc scalar_backend.cc
  DEPS assay_base
  PRIVATE_DEPS assay_decode assay_gguf)
