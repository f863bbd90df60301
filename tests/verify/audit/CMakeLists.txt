assay_test(audit
  SOURCES audit_test.cc reply_test.cc scorer_test.cc tool_test.cc toy.cc
  DEPS assay_audit assay_checkpoint_files
  TOOLS gguf-verify)
