// Times opening and closing GGUF files, with every key and tensor parsed: open_bench MODEL.gguf...
#include <benchmark/benchmark.h>

#include "base/status.h"
#include "bench/main.h"
#include "gguf/reader.h"

namespace assay {

absl::Status RunBenchmarks(std::span<const std::string> arguments) {
  if (arguments.empty()) return InvalidInput("usage: open_bench MODEL.gguf...");
  for (const std::string& path : arguments) {
    ASSAY_RETURN_IF_ERROR(GgufReader::Open(path).status());
    benchmark::RegisterBenchmark(path.c_str(), [path](benchmark::State& state) {
      while (state.KeepRunning()) benchmark::DoNotOptimize(GgufReader::Open(path).ok());
    })->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace assay
