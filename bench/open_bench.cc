// Times opening and closing GGUF files, with every key and tensor parsed: open_bench MODEL.gguf...
#include <benchmark/benchmark.h>

#include <iostream>

#include "gguf/reader.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc < 2) {
    std::cerr << "usage: open_bench MODEL.gguf...\n";
    return 2;
  }
  for (const std::string path : std::span(argv + 1, argc - 1)) {
    if (const auto model = assay::GgufReader::Open(path); !model.ok()) {
      std::cerr << model.status().message() << '\n';
      return 2;
    }
    benchmark::RegisterBenchmark(path.c_str(), [path](benchmark::State& state) {
      while (state.KeepRunning()) benchmark::DoNotOptimize(assay::GgufReader::Open(path).ok());
    })->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}
