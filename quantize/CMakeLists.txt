assay_library(quantize
  SOURCES arguments.cc output_importances.cc planner.cc presets.cc recipe.cc
          report.cc survey.cc
  DEPS assay_name_pattern assay_pipeline
  PRIVATE_DEPS assay_encode assay_json assay_toml)

assay_program(gguf-quantize SOURCES main.cc DEPS assay_cli assay_convert assay_quantize)
