assay_library(quantize
  SOURCES arguments.cc name_pattern.cc output_importances.cc planner.cc presets.cc recipe.cc
          report.cc survey.cc
  DEPS assay_pipeline
  PRIVATE_DEPS assay_encode assay_json assay_toml PkgConfig::pcre2)

assay_program(gguf-quantize SOURCES main.cc DEPS assay_cli assay_convert assay_quantize)
