assay_library(inspect
  SOURCES dump.cc json_report.cc summary.cc text_report.cc
  DEPS assay_gguf
  PRIVATE_DEPS assay_decode assay_json)

assay_program(gguf-inspect SOURCES main.cc DEPS assay_cli assay_inspect)
