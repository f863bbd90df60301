add_subdirectory(tokenizer)

assay_test(runtime
  SOURCES architectures_test.cc bad_input_test.cc chat_format_test.cc context_test.cc
          divergence_test.cc fake_gpu.cc placement_test.cc route_balance_test.cc sampling_test.cc
          saved_model.cc
  DEPS assay_chat assay_divergence assay_json assay_random_model assay_runtime assay_scalar
       assay_simd assay_test_backends)
