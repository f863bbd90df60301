assay_library(audit
  SOURCES audit.cc cases.cc command.cc engine.cc judge.cc prompts.cc recording.cc reference.cc
          reply.cc report.cc results.cc scorer.cc transcript.cc
  DEPS absl::flat_hash_map assay_cli assay_http assay_verify
  PRIVATE_DEPS assay_checkpoint_files assay_json)
# The work is in the engine and in the reference.
target_compile_options(assay_audit PRIVATE -O1)
