assay_library(pipeline
  SOURCES pipeline.cc plan.cc slabs.cc
  DEPS assay_device assay_gguf
  PRIVATE_DEPS assay_decode assay_encode)
