assay_program(ops_bench
  SOURCES ops_bench.cc
  DEPS absl::flags absl::flags_parse assay_simd assay_test_backends benchmark::benchmark)
