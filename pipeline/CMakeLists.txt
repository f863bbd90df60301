assay_library(pipeline
  SOURCES journal.cc pipeline.cc plan.cc receipts.cc run.cc slab_loop.cc slabs.cc study.cc
          worker.cc
  DEPS assay_device assay_gguf
  PRIVATE_DEPS assay_decode assay_encode PkgConfig::xxhash)
