#!/usr/bin/env bash
# Times one model at the depths of docs/benchmarks.md. Options go to `gguf-verify bench`.
#
#   bench/make_shape_model.py llama-8b 8b.gguf
#   bench/inference.sh 8b.gguf --device cuda
set -euo pipefail

verify=${GGUF_VERIFY:-$(dirname "$0")/../build/bin/gguf-verify}
model=${1:?usage: bench/inference.sh MODEL.gguf [OPTION ...]}
options=("${@:2}")

sweep() { "$verify" bench "$model" "${options[@]}" "$@"; }
field() { awk -F, -v row="$1" -v column="$2" 'NR == row + 1 { printf "%.0f", $column }'; }

prefill=$(sweep --ctx-start 2048 --gen-tokens 0 --repeat 3 | field 1 3)
decode=$(sweep --ctx-start 4 --gen-tokens 128 --repeat 3 | field 1 5)
deep=$(sweep --ctx-start 30720 --ctx-max 32776 --step-incr 2048 --gen-tokens 128)

echo "prefill,decode,deep_prefill,deep_decode"
echo "$prefill,$decode,$(field 2 3 <<<"$deep"),$(field 3 5 <<<"$deep")"
