assay_library(cases
  SOURCES algebra_cases.cc expert_cases.cc latent_cases.cc op_cases.cc random_weights.cc
  DEPS assay_arithmetic assay_gguf)

assay_library(encodings SOURCES encodings.cc DEPS assay_encode)
