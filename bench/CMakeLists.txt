assay_program(ops_bench
  SOURCES ops_bench.cc
  DEPS absl::flags absl::flags_parse assay_simd assay_test_backends benchmark::benchmark)

assay_program(encode_bench
  SOURCES encode_bench.cc
  DEPS assay_simd assay_test_backends assay_test_encode benchmark::benchmark)

assay_program(tokenizer_bench SOURCES tokenizer_bench.cc DEPS assay_tokenizer benchmark::benchmark)

assay_program(open_bench SOURCES open_bench.cc DEPS assay_gguf benchmark::benchmark)

assay_program(checkpoint_bench SOURCES checkpoint_bench.cc DEPS assay_convert benchmark::benchmark)
