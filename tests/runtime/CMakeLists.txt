add_subdirectory(tokenizer)

assay_test(runtime
  SOURCES context_test.cc random_model.cc
  DEPS assay_runtime assay_scalar assay_test_backends)
