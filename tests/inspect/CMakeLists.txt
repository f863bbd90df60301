assay_test(inspect SOURCES tool_test.cc DEPS assay_json TOOLS gguf-inspect)
