assay_library(base
  SOURCES thread_pool.cc
  DEPS absl::status absl::statusor absl::strings absl::str_format absl::function_ref
       Threads::Threads)
