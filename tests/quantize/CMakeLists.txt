assay_test(quantize
  SOURCES arguments_test.cc planner_test.cc presets_test.cc recipe_test.cc tool_test.cc toy_model.cc
  DEPS assay_json assay_quantize
  TOOLS gguf-convert gguf-quantize)
