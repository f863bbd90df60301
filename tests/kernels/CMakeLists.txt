add_subdirectory(encode)

assay_test(ops
  SOURCES agreement.cc backend_test.cc cpu_backend_test.cc data_flow_test.cc experts_test.cc
          float_product_test.cc latent_test.cc math_test.cc recording_test.cc
          scalar_experts_test.cc scalar_latent_test.cc scalar_test.cc
  DEPS assay_cpu assay_data_flow assay_decode assay_scalar assay_simd assay_test_backends)
