assay_library(selftest
  SOURCES attention_groups.cc command.cc encoder_groups.cc groups.cc model_groups.cc
          product_groups.cc row_groups.cc selftest.cc
  DEPS assay_backend assay_cli
  PRIVATE_DEPS absl::cleanup assay_cases assay_encodings assay_gpus assay_hash assay_json
               assay_random_model assay_runtime assay_scalar assay_simd)
# The work is in the cases and the kernels.
target_compile_options(assay_selftest PRIVATE -O1)

assay_program(write_selftest_hashes SOURCES write_hashes.cc DEPS assay_scalar assay_selftest)
target_compile_definitions(write_selftest_hashes PRIVATE
  ASSAY_EXPECTED_HASHES="${CMAKE_CURRENT_SOURCE_DIR}/expected_hashes.inc")
set_target_properties(write_selftest_hashes PROPERTIES
  EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
