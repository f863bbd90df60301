add_subdirectory(tokenizer)

assay_library(runtime
  SOURCES
    architectures/transformer.cc
    architectures/transformer_weights.cc
    context.cc
    hyperparameters.cc
    model.cc
    rope.cc
    weight_loader.cc
  DEPS assay_backend assay_gguf
  PRIVATE_DEPS assay_decode absl::inlined_vector)
