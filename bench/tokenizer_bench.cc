// Times a model's tokenizer on a text: tokenizer_bench MODEL.gguf TEXT
#include <benchmark/benchmark.h>

#include "base/read_file.h"
#include "base/status.h"
#include "bench/main.h"
#include "gguf/reader.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {

absl::Status RunBenchmarks(std::span<const std::string> arguments) {
  if (arguments.size() != 2) return InvalidInput("usage: tokenizer_bench MODEL TEXT");
  ASSAY_ASSIGN_OR_RETURN(const auto model, GgufReader::Open(arguments[0]));
  ASSAY_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(model->metadata()));
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(arguments[1]));
  benchmark::RegisterBenchmark("Load", [&](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(Tokenizer::Load(model->metadata()).ok());
  })->Unit(benchmark::kMillisecond);
  benchmark::RegisterBenchmark("Encode", [&](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(tokenizer.Encode(text).ok());
    state.SetBytesProcessed(state.iterations() * std::ssize(text));
  })->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace assay
