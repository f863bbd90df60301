assay_library(verify
  SOURCES
    answers.cc
    bench/bench.cc
    bench/chart.cc
    bench/sweep.cc
    bench/traffic.cc
    built_in_suite.cc
    check.cc
    generate.cc
    golden.cc
    hash.cc
    identity.cc
    owners.cc
    record.cc
    reports.cc
    session.cc
    suite.cc
    tokens.cc
    trace.cc
  DEPS assay_chat assay_runtime assay_tokenizer
  PRIVATE_DEPS assay_json assay_scalar assay_simd assay_toml PkgConfig::utf8proc PkgConfig::xxhash)

assay_program(gguf-verify SOURCES commands.cc main.cc DEPS assay_cli assay_verify)
