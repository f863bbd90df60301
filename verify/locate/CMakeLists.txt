assay_library(locate
  SOURCES finding.cc locate.cc op_trace.cc replay.cc trace_file.cc tracer.cc witness.cc
  DEPS assay_runtime assay_scalar
  PRIVATE_DEPS assay_hash PkgConfig::zstd)
# The work is in the kernels, xxHash and zstd.
target_compile_options(assay_locate PRIVATE -O1)
