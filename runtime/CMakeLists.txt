add_subdirectory(tokenizer)

assay_library(runtime
  SOURCES
    architectures/deepseek4.cc
    architectures/deepseek4_weights.cc
    architectures/experts.cc
    architectures/gemma4.cc
    architectures/parts.cc
    architectures/self_attention.cc
    architectures/transformer.cc
    context.cc
    experts/dispatcher.cc
    experts/rates.cc
    experts/route_balance.cc
    experts/store.cc
    experts/worker.cc
    feed_forward.cc
    hyperparameters.cc
    model.cc
    placement.cc
    rope.cc
    weight_loader.cc
  DEPS absl::inlined_vector assay_backend assay_gguf
  PRIVATE_DEPS assay_decode)
