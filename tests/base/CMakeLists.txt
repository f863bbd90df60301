assay_test(base
  SOURCES cli_test.cc json_test.cc output_file_test.cc read_file_test.cc text_test.cc thread_pool_test.cc
  DEPS assay_cli assay_json)
