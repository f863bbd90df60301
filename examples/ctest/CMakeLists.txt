# A project that checks one of Assay's fixtures. From the root of Assay:
#
#   cmake -S examples/ctest -B build/example -DASSAY_VERIFY=$PWD/build/bin/gguf-verify
#   ctest --test-dir build/example --output-on-failure
cmake_minimum_required(VERSION 3.22)
project(ModelChecks NONE)

include(../../cmake/AssayChecks.cmake)
enable_testing()

set(MODEL ../../fixtures/goldens/moe-hybrid.gguf CACHE STRING "The model to check")
set(GOLDEN ../../fixtures/goldens/moe-hybrid.json CACHE STRING "Its golden")

# Without ARGS it tests every operation, in a few seconds.
assay_add_selftest(kernels DEVICE cpu ARGS --only Argmax)
assay_add_golden_test(golden MODEL "${MODEL}" GOLDEN "${GOLDEN}"
  DEVICES cpu BATCHES 127 2048 PLACEMENTS auto cpu=0-3,cpu=4-5)
assay_add_golden_test(golden-on-gpu MODEL "${MODEL}" GOLDEN "${GOLDEN}"
  DEVICES cuda SKIP_WITHOUT_DEVICE)
assay_add_score_test(names MODEL "${MODEL}" SUITE names.toml MIN_SCORE 0.6)
