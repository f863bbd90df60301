// Weights per second of each encoder on one thread, with its error on Gaussian weights.
// Names are DEVICE/TYPE/EFFORT, so --benchmark_filter=cpu_AVX2/Q4_K picks a few. Those that end in
// /imatrix have log-normal importances, which weigh the error too.

#include <benchmark/benchmark.h>

#include <cmath>
#include <string>
#include <vector>

#include "hwy/highway.h"
#include "kernels/decode.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/backends.h"
#include "tests/support/random.h"

namespace assay {
namespace {

constexpr int64_t kColumns = 4096;

void Encode(benchmark::State& state, const BackendChoice& choice, TensorType type, Effort effort,
            bool weighted) {
  hwy::SetSupportedTargetsForTest(choice.simd_target);
  const absl::StatusOr<Device> device = OpenDevice(choice.device);
  if (!device.ok()) return state.SkipWithError(device.status().ToString().c_str());
  std::vector<float> importances = Random(2).Normals(weighted ? kColumns : 0);
  for (float& importance : importances) importance = std::exp(importance);
  // As large as the pipeline's slabs.
  const Slab slab = {TensorType::kBF16, kColumns, device->kind == Device::Kind::kCuda ? 512 : 32, 0,
                     importances};
  const int64_t count = slab.columns * slab.rows;
  const auto encoder = Encoder::Create(
      *device, RowBytes(slab.type, count) + ImportanceBytes(kColumns), RowBytes(type, count));
  if (!encoder.ok()) return state.SkipWithError(encoder.status().ToString().c_str());
  const std::vector<float> weights =
      RoundTrip(Random(1).Normals(count, 0.02F), {.target = slab.type});
  StoreWeights(weights, slab.type, (*encoder)->input().data());

  absl::StatusOr<std::span<const std::byte>> blocks;
  for ([[maybe_unused]] auto iteration : state) blocks = (*encoder)->Encode(slab, type, effort);
  if (!blocks.ok()) return state.SkipWithError(blocks.status().ToString().c_str());

  std::vector<float> decoded(count);
  Decode(type, blocks->data(), decoded);
  state.counters["error_percent"] = 100 * RelativeError(weights, decoded, importances);
  state.SetItemsProcessed(state.iterations() * count);
}

void RegisterAll() {
  constexpr const char* kEffortNames[] = {"fast", "balanced", "thorough"};
  for (const BackendChoice& choice : FastBackends()) {
    if (!OpenDevice(choice.device).ok()) continue;
    for (const TensorType type : QuantizedTypes()) {
      for (const Effort effort : kEfforts) {
        const std::string name =
            choice.name + "/" + TypeName(type) + "/" + kEffortNames[static_cast<int>(effort)];
        benchmark::RegisterBenchmark(name.c_str(), Encode, choice, type, effort, false);
        benchmark::RegisterBenchmark((name + "/imatrix").c_str(), Encode, choice, type, effort,
                                     true);
      }
    }
  }
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  assay::RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
