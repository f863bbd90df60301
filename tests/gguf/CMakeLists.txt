assay_test(gguf
  SOURCES byte_order_test.cc imatrix_test.cc metadata_test.cc mix_tables_test.cc
          qtype_vectors_test.cc random_model.cc reader_test.cc roles_test.cc
          vectors_test.cc writer_test.cc
  DEPS assay_decode assay_gguf assay_json)
