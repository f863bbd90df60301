assay_library(measure
  SOURCES base_file.cc collector.cc commands.cc coverage.cc figures.cc input_squares.cc reports.cc
          scoring.cc text.cc
  DEPS assay_cli assay_divergence assay_text_chunks assay_verify
  PRIVATE_DEPS assay_json)
# Only these see every logit or activation.
target_compile_options(assay_measure PRIVATE -O1)
set_source_files_properties(base_file.cc input_squares.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
