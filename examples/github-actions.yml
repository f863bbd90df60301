# Copy this to .github/workflows/model.yml, and fill in the two PLACEHOLDER values.
# docs/ci.md shows how to make checks/suite.toml and checks/golden.json.
name: model

on: [push, pull_request]

permissions:
  contents: read

env:
  # The owner/name of the repository that you take Assay from.
  ASSAY_REPOSITORY: PLACEHOLDER
  # The full hash of its commit that recorded the golden.
  ASSAY_COMMIT: PLACEHOLDER

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      CCACHE_DIR: ${{ github.workspace }}/.ccache
    steps:
      - uses: actions/checkout@v4

      - uses: actions/checkout@v4
        with:
          repository: ${{ env.ASSAY_REPOSITORY }}
          ref: ${{ env.ASSAY_COMMIT }}
          path: assay

      - uses: actions/cache@v4
        with:
          path: .ccache
          key: assay-${{ runner.os }}-${{ runner.arch }}-${{ env.ASSAY_COMMIT }}

      - name: Build Assay
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq ccache
          assay/dev build -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
          echo "$PWD/assay/build/bin" >> "$GITHUB_PATH"

      - name: Test the build
        run: gguf-verify selftest

      # Replace this with whatever makes or fetches your model.
      - name: Make the model
        run: gguf-quantize hf:HuggingFaceTB/SmolLM2-135M-Instruct model.gguf Q8_0

      # On a runner with a GPU, add --device cpu,cuda.
      - name: Check the golden
        run: gguf-verify run model.gguf checks/golden.json --batch 127,2048 --junit report.xml

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.xml
