// Times reading a checkpoint's tensors as GGUF rows, on one thread and type by type:
// checkpoint_bench CHECKPOINT. FP8 is read as BF16 or F32, and FP4 as MXFP4.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/status.h"
#include "bench/main.h"
#include "convert/open_model.h"

namespace assay {
namespace {

constexpr int64_t kSlabWeights = 1 << 18;

absl::Status ReadTensor(const ModelSource& source, size_t index, std::vector<std::byte>& slab) {
  const TensorInfo& tensor = source.tensors()[index];
  const int64_t step = std::max<int64_t>(kSlabWeights / tensor.columns(), 1);
  for (int64_t row = 0; row < tensor.rows(); row += step) {
    slab.resize(std::min(step, tensor.rows() - row) * tensor.row_bytes());
    ASSAY_RETURN_IF_ERROR(source.ReadRows(index, row, slab));
  }
  return absl::OkStatus();
}

void TimeTensors(benchmark::State& state, const ModelSource& source,
                 const std::vector<size_t>& indices) {
  std::vector<std::byte> slab;
  int64_t weights = 0;
  while (state.KeepRunning()) {
    for (const size_t index : indices) {
      const absl::Status status = ReadTensor(source, index, slab);
      if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
      weights += source.tensors()[index].elements();
    }
  }
  state.SetItemsProcessed(weights);
}

}  // namespace

absl::Status RunBenchmarks(std::span<const std::string> arguments) {
  if (arguments.size() != 1) return InvalidInput("usage: checkpoint_bench CHECKPOINT");
  ASSAY_ASSIGN_OR_RETURN(const auto source, OpenCheckpoint(arguments[0]));
  std::map<std::string, std::vector<size_t>> groups;
  for (size_t index = 0; index < source->tensors().size(); ++index) {
    const TensorInfo& tensor = source->tensors()[index];
    groups[TypeName(tensor.type) + (tensor.shape.size() == 3 ? "/experts" : "")].push_back(index);
  }
  for (const auto& group : groups) {
    benchmark::RegisterBenchmark(group.first.c_str(), [&](benchmark::State& state) {
      TimeTensors(state, *source, group.second);
    })->Unit(benchmark::kMillisecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace assay
