add_subdirectory(tokenizer)
add_subdirectory(chat)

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
    sampling.cc
    weight_loader.cc
  DEPS absl::inlined_vector assay_backend assay_gguf
  PRIVATE_DEPS assay_decode)

assay_library(text_chunks SOURCES text_chunks.cc DEPS assay_tokenizer)

assay_library(divergence SOURCES divergence.cc PRIVATE_DEPS assay_simd)
# Lets loops that choose between floats vectorize. No value depends on it.
set_source_files_properties(divergence.cc PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

assay_library(random_model SOURCES random_model.cc DEPS assay_cases)
# The work is in RandomWeights(), and this takes several times as long to optimize fully.
target_compile_options(assay_random_model PRIVATE -O1)
