assay_library(test_encode
  SOURCES encode_support.cc
  DEPS assay_decode assay_encodings assay_test_support)

assay_test(encode
  SOURCES blocks_test.cc byte_scale_test.cc devices_test.cc encoder_test.cc mix_test.cc nearest_test.cc
  DEPS assay_test_backends assay_test_encode)
