// Weights per second of each encoder on one thread, with its error on Gaussian weights.
// Names are DEVICE/TYPE/EFFORT, so --benchmark_filter=cpu_AVX2/Q4_K picks a few. Those that end in
// /imatrix have log-normal importances, which weigh the error too. Types 105 and 106 take a
// whole expert of lucebox's benchmark, and their time includes fitting its codebooks.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/status.h"
#include "bench/main.h"
#include "hwy/highway.h"
#include "kernels/encode/mix_fit.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/backends.h"

namespace assay {
namespace {

constexpr int64_t kColumns = 4096;

// As the pipeline does: a study of the whole matrix, then slab after slab through the encoder.
absl::Status EncodeExpert(Encoder& encoder, std::span<const std::byte> expert, Slab slab,
                          const Encoding& encoding) {
  const size_t row_bytes = RowBytes(slab.type, slab.columns);
  MixFitter fitter(encoding.target, encoding.effort, slab.columns,
                   static_cast<int64_t>(expert.size() / row_bytes));
  fitter.Observe(slab.type, expert);
  slab.codebooks = fitter.Fit(slab.importances, encoding.device);
  for (size_t first = 0; first < expert.size(); first += slab.rows * row_bytes) {
    std::ranges::copy(expert.subspan(first, slab.rows * row_bytes), encoder.input().begin());
    ASSAY_RETURN_IF_ERROR(encoder.Encode(slab, encoding.target, encoding.effort).status());
  }
  return absl::OkStatus();
}

void Encode(benchmark::State& state, const BackendChoice& choice, TensorType type, Effort effort,
            bool weighted) {
  hwy::SetSupportedTargetsForTest(choice.simd_target);
  const absl::StatusOr<Device> device = OpenDevice(choice.device);
  if (!device.ok()) return state.SkipWithError(device.status().ToString().c_str());
  Encoding encoding = {type,
                       effort,
                       IsMix(type) ? TensorType::kF32 : TensorType::kBF16,
                       kColumns,
                       Random(2).Normals(weighted ? kColumns : 0),
                       *device};
  for (float& importance : encoding.importances) importance = std::exp(importance);
  // As large as the pipeline's slabs.
  const Slab slab = {encoding.source, kColumns, device->kind == Device::Kind::kCuda ? 512 : 32, 0,
                     encoding.importances};
  const int64_t count = slab.columns * slab.rows;
  const auto encoder = Encoder::Create(
      *device, RowBytes(slab.type, count) + ImportanceBytes(kColumns), RowBytes(type, count));
  if (!encoder.ok()) return state.SkipWithError(encoder.status().ToString().c_str());
  const std::vector<float> weights =
      IsMix(type) ? LuceboxExpert(false)
                  : RoundTrip(Random(1).Normals(count, 0.02F), {.target = slab.type});
  StoreWeights(std::span(weights).first(count), slab.type, (*encoder)->input().data());

  absl::Status status;
  for ([[maybe_unused]] auto iteration : state) {
    status = IsMix(type)
                 ? EncodeExpert(**encoder, std::as_bytes(std::span(weights)), slab, encoding)
                 : (*encoder)->Encode(slab, type, effort).status();
  }
  if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
  state.counters["error_percent"] =
      100 * RelativeError(weights, RoundTrip(weights, encoding), encoding.importances);
  state.SetItemsProcessed(state.iterations() * std::ssize(weights));
}

void RegisterAll() {
  constexpr const char* kEffortNames[] = {"fast", "balanced", "thorough"};
  for (const BackendChoice& choice : FastBackends()) {
    if (!OpenDevice(choice.device).ok()) continue;
    for (const TensorType type : AllQuantizedTypes()) {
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

absl::Status RunBenchmarks(std::span<const std::string> arguments) {
  if (!arguments.empty()) return InvalidInput("encode_bench takes only options");
  RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace assay
