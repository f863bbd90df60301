assay_test(convert
  SOURCES blueprint_test.cc checkpoint_test.cc hub_test.cc test_checkpoint.cc
          tool_test.cc vocabulary_test.cc weight_test.cc
  DEPS assay_convert assay_tokenizer
  TOOLS gguf-convert)
