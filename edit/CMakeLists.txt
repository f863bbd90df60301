assay_library(edit
  SOURCES donor.cc edit_plan.cc in_place.cc key_edits.cc parts.cc report.cc splice.cc value_text.cc
  DEPS assay_gguf
  PRIVATE_DEPS assay_checkpoint_files assay_json assay_name_pattern PkgConfig::utf8proc)

assay_program(gguf-edit SOURCES commands.cc main.cc DEPS assay_cli assay_edit)
