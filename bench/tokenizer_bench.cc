// Times a model's tokenizer on a text: tokenizer_bench MODEL.gguf TEXT
#include <benchmark/benchmark.h>

#include <iostream>

#include "base/read_file.h"
#include "base/status.h"
#include "gguf/reader.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {
namespace {

absl::Status TimeTokenizer(const std::string& model_path, const std::string& text_path) {
  ASSAY_ASSIGN_OR_RETURN(const auto model, GgufReader::Open(model_path));
  ASSAY_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(model->metadata()));
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(text_path));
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

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const absl::Status status = argc == 3 ? assay::TimeTokenizer(argv[1], argv[2])
                                        : assay::InvalidInput("usage: tokenizer_bench MODEL TEXT");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 2;
}
