assay_library(test_support
  SOURCES files.cc loopback_server.cc memory_source.cc mix_model.cc run_tool.cc
          status_matchers.cc
  DEPS assay_gguf GTest::gmock)
target_compile_definitions(assay_test_support PRIVATE
  ASSAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ASSAY_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

assay_library(test_backends
  SOURCES backends.cc
  DEPS assay_backend assay_cases assay_test_support
  PRIVATE_DEPS assay_simd)
