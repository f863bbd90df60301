#include "pipeline/pipeline.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "gguf/writer.h"
#include "kernels/decode.h"
#include "kernels/encode/encoder.h"
#include "pipeline/slabs.h"

namespace assay {
namespace {

// A CPU's slab stays in its core's cache from the read to the write. A GPU's has to fill it.
constexpr int64_t kCpuSlabWeights = 1 << 17;
constexpr int64_t kGpuSlabWeights = 1 << 21;

// More threads than this only queue for the bus, and pinning their buffers takes time.
constexpr int kMaxGpuThreads = 16;

// One thread's buffers.
class Worker {
 public:
  Worker(const ModelSource& source, const PipelineOptions& options, const SlabBuffers& buffers)
      : source_(source), options_(options), buffers_(buffers) {}

  // The rows in their planned type, until the next call.
  absl::StatusOr<std::span<const std::byte>> Produce(const PlannedTensor& planned,
                                                     const Slabs::Rows& rows) {
    if (!encoder_) {
      ASSAY_ASSIGN_OR_RETURN(encoder_,
                             Encoder::Create(options_.device, buffers_.input, buffers_.output));
      stored_.resize(buffers_.stored);
    }
    const TensorInfo& from = source_.tensors()[planned.source];
    const Route route = RouteOf(from.type, planned.type);
    const std::span<std::byte> read =
        (route == Route::kEncode ? encoder_->input() : std::span(stored_))
            .first(rows.count * from.row_bytes());
    ASSAY_RETURN_IF_ERROR(source_.ReadRows(planned.source, rows.first, read));

    Slab slab = {from.type, from.columns(), rows.count, rows.first, planned.importances};
    if (route != Route::kEncode && !ScalesAreFinite(from.type, read)) {
      return InvalidInput("a %s block has a scale that is not finite", TypeName(from.type));
    }
    if (route == Route::kCopy) return read;
    if (route == Route::kTranscode) {
      slab.type = TensorType::kF32;
      Decode(
          from.type, read.data(),
          std::span(reinterpret_cast<float*>(encoder_->input().data()), slab.rows * slab.columns));
    }
    return encoder_->Encode(slab, planned.type, options_.effort);
  }

 private:
  const ModelSource& source_;
  const PipelineOptions& options_;
  const SlabBuffers& buffers_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::byte> stored_;
};

// Keeps the error of the earliest slab, so that the message does not depend on the threads.
class FirstError {
 public:
  bool Precedes(int64_t slab) const { return slab_ < slab; }
  const absl::Status& status() const { return status_; }

  void Add(int64_t slab, const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    if (Precedes(slab)) return;
    slab_ = slab;
    status_ = status;
  }

 private:
  std::mutex mutex_;
  std::atomic<int64_t> slab_ = INT64_MAX;
  absl::Status status_;
};

int UsableCores() { return ThreadPool(0).size(); }

int ThreadCount(const PipelineOptions& options) {
  const int threads = options.threads > 0 ? options.threads : UsableCores();
  const bool on_gpu = options.device.kind == Device::Kind::kCuda;
  return std::min(threads, on_gpu ? kMaxGpuThreads : ThreadPool::kMaxThreads);
}

absl::Status Stream(const ModelSource& source, const Plan& plan, const Slabs& slabs,
                    const PipelineOptions& options, GgufWriter& writer) {
  std::optional<ProgressBar> progress;
  if (options.show_progress) progress.emplace("writing", slabs.size());
  ThreadPool pool(slabs.threads());
  std::vector<Worker> workers;
  workers.reserve(pool.size());
  for (int i = 0; i < pool.size(); ++i) workers.emplace_back(source, options, slabs.buffers());

  FirstError error;
  pool.ParallelFor(slabs.size(), [&](int64_t index, int worker) {
    if (error.Precedes(index)) return;
    const Slabs::Rows rows = slabs[index];
    const PlannedTensor& planned = plan.tensors[rows.tensor];
    const auto bytes = workers[worker].Produce(planned, rows);
    const absl::Status status = bytes.ok()
                                    ? writer.WriteRows(rows.tensor, rows.first, *bytes)
                                    : InTensor(source.tensors()[planned.source], bytes.status());
    if (!status.ok()) error.Add(index, status);
    if (progress) progress->Advance(1);
  });
  return error.status();
}

}  // namespace

absl::StatusOr<Device> OpenDeviceForPlan(absl::string_view request, const ModelSource& source,
                                         const Plan& plan, const PipelineOptions& options) {
  // Rough figures for one core. Loading and storing a weight cost about as much as six trials.
  constexpr double kSecondsPerTrial = 1e-10;
  constexpr int kFixedTrials = 6;
  constexpr double kSecondsToStartCuda = 0.5;

  double seconds = 0;
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorInfo& from = source.tensors()[tensor.source];
    if (from.type == tensor.type || FindType(tensor.type)->block_size == 1) continue;
    const Search search = SearchFor(tensor.type, options.effort);
    const int trials = kFixedTrials + search.free_trials + search.rounds * search.coded_trials;
    seconds += static_cast<double>(from.elements()) * trials * kSecondsPerTrial;
  }
  const bool brief = seconds / std::min(ThreadCount(options), UsableCores()) < kSecondsToStartCuda;
  return OpenDevice(brief && absl::EqualsIgnoreCase(request, "auto") ? "cpu" : request);
}

absl::Status WriteModel(const ModelSource& source, const Plan& plan, const std::string& path,
                        const PipelineOptions& options) {
  ASSAY_RETURN_IF_ERROR(CheckPlan(source, plan));
  const bool on_gpu = options.device.kind == Device::Kind::kCuda;
  ASSAY_ASSIGN_OR_RETURN(const Slabs slabs,
                         Slabs::Cut(source, plan, on_gpu ? kGpuSlabWeights : kCpuSlabWeights,
                                    ThreadCount(options), options.max_memory));
  OutputOptions output = {.force = options.replace, .inputs = source.files()};
  output.inputs.insert(output.inputs.end(), options.other_inputs.begin(),
                       options.other_inputs.end());
  ASSAY_ASSIGN_OR_RETURN(
      const std::unique_ptr<GgufWriter> writer,
      GgufWriter::Create(path, plan.metadata, PlannedInfos(source, plan), output));
  ASSAY_RETURN_IF_ERROR(Stream(source, plan, slabs, options, *writer));
  return writer->Finish();
}

}  // namespace assay
