add_subdirectory(tokenizer)

assay_library(runtime
  SOURCES
    architectures/deepseek4.cc
    architectures/deepseek4_weights.cc
    architectures/experts.cc
    architectures/feed_forward.cc
    architectures/gemma4.cc
    architectures/parts.cc
    architectures/self_attention.cc
    architectures/transformer.cc
    context.cc
    hyperparameters.cc
    model.cc
    rope.cc
    weight_loader.cc
  DEPS assay_backend assay_gguf
  PRIVATE_DEPS assay_decode absl::inlined_vector)
