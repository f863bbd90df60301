assay_test(pipeline
  SOURCES pipeline_test.cc slabs_test.cc
  DEPS assay_pipeline assay_test_backends assay_test_encode)
