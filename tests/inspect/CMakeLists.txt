assay_test(inspect
  SOURCES check_test.cc codebooks_test.cc hash_test.cc page_test.cc remote_test.cc sizes_test.cc
          tool_test.cc toy_model.cc values_test.cc vectors_test.cc
  DEPS assay_convert assay_inspect assay_json
  TOOLS gguf-inspect)
