assay_test(edit
  SOURCES ../gguf/random_model.cc faults_test.cc in_place_test.cc key_edits_test.cc models.cc
          parts_test.cc splice_test.cc tables_test.cc tool_test.cc
  DEPS assay_edit
  TOOLS gguf-edit gguf-inspect gguf-quantize)
