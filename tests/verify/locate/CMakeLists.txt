add_subdirectory(planted)

assay_test(locate
  SOURCES locate_test.cc planted_test.cc selftest_test.cc trace_file_test.cc traced_model.cc
          tracer_test.cc
  DEPS assay_json assay_random_model assay_test_backends assay_verify PkgConfig::zstd
  TOOLS gguf-verify planted-bad_fusion planted-fast_math planted-past_128 planted-reordered
        planted-swapped_table)
