assay_library(bench_main
  SOURCES main.cc
  DEPS assay_base benchmark::benchmark
  PRIVATE_DEPS absl::flags_parse assay_cli)

assay_program(ops_bench
  SOURCES ops_bench.cc
  DEPS absl::flags assay_bench_main assay_simd assay_test_backends)

assay_program(encode_bench
  SOURCES encode_bench.cc
  DEPS assay_bench_main assay_simd assay_test_backends assay_test_encode)

assay_program(tokenizer_bench SOURCES tokenizer_bench.cc DEPS assay_bench_main assay_tokenizer)

assay_program(open_bench SOURCES open_bench.cc DEPS assay_bench_main assay_gguf)

assay_program(checkpoint_bench SOURCES checkpoint_bench.cc DEPS assay_bench_main assay_convert)
