#include "bench/main.h"

#include <benchmark/benchmark.h>

#include <vector>

#include "absl/flags/parse.h"
#include "base/cli.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::vector<char*> rest = absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      assay::RunBenchmarks(std::vector<std::string>(rest.begin() + 1, rest.end()));
  benchmark::Shutdown();
  if (!status.ok()) assay::PrintNote(status.message());
  return assay::ExitCode(status);
}
