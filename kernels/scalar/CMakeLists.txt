assay_library(scalar
  SOURCES attention.cc experts.cc latent.cc projection.cc rows.cc scalar_backend.cc streams.cc tile.cc
  DEPS assay_base
  PRIVATE_DEPS assay_decode assay_gguf)
