#include "pipeline/pipeline.h"

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "kernels/encode/search.h"
#include "pipeline/run.h"

namespace assay {
namespace {

// A CPU's slab stays in its core's cache from the read to the write. A GPU's has to fill it.
constexpr int64_t kCpuSlabWeights = 1 << 17;
constexpr int64_t kGpuSlabWeights = 1 << 21;

// More threads than this only queue for the bus, and pinning their buffers takes time.
constexpr int kMaxGpuThreads = 16;

int ThreadCount(const PipelineOptions& options) {
  const int threads = options.threads > 0 ? options.threads : UsableCores();
  const bool on_gpu = options.device.kind == Device::Kind::kCuda;
  return std::min(threads, on_gpu ? kMaxGpuThreads : ThreadPool::kMaxThreads);
}

absl::Status WriteFiles(const ModelSource& source, const Plan& plan, const Slabs& slabs,
                        const std::string& path, const OutputOptions& output,
                        const PipelineOptions& options, Journal* journal) {
  ASSAY_ASSIGN_OR_RETURN(const auto maker, ReceiptMaker::Create(source, plan, options.effort));
  ASSAY_ASSIGN_OR_RETURN(
      const std::unique_ptr<GgufWriter> writer,
      GgufWriter::Create(path, WithBlankReceipts(source, plan), PlannedInfos(source, plan), output,
                         PlannedStorage(source, plan)));
  ASSAY_ASSIGN_OR_RETURN(const std::vector<uint64_t> receipts,
                         PlanRun(source, plan, slabs, maker, options, *writer, journal).Execute());
  if (!receipts.empty()) ASSAY_RETURN_IF_ERROR(writer->Amend(WithReceipts(plan, receipts)));
  return writer->Finish();
}

}  // namespace

absl::StatusOr<Device> OpenDeviceForPlan(absl::string_view request, const ModelSource& source,
                                         const Plan& plan, const PipelineOptions& options) {
  constexpr double kSecondsToStartCuda = 0.5;

  double seconds = 0;
  for (const PlannedTensor& tensor : plan.tensors) {
    if (!IsSearched(source, tensor)) continue;
    seconds += static_cast<double>(source.tensors()[tensor.source].elements()) *
               SecondsPerWeight(tensor.type, options.effort,
                                !tensor.importances.empty() || tensor.importances_from_weights);
  }
  const bool brief = seconds / std::min(ThreadCount(options), UsableCores()) < kSecondsToStartCuda;
  return OpenDevice(brief && absl::EqualsIgnoreCase(request, "auto") ? "cpu" : request);
}

absl::StatusOr<int64_t> PlannedSize(const ModelSource& source, const Plan& plan) {
  return GgufFileSize(WithBlankReceipts(source, plan), PlannedInfos(source, plan),
                      PlannedStorage(source, plan));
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
  if (!options.resume) return WriteFiles(source, plan, slabs, path, output, options, nullptr);

  ASSAY_ASSIGN_OR_RETURN(
      const std::unique_ptr<Journal> journal,
      Journal::Open(path, slabs.FirstSegment(plan.tensors.size()), output.inputs));
  output.keep_as = journal->DataPath();
  absl::Status status = WriteFiles(source, plan, slabs, path, output, options, journal.get());
  if (!status.ok() && journal->HasWork()) {
    return {status.code(),
            absl::StrCat(status.message(), "; the work so far is in ", UnfinishedFolder(path))};
  }
  journal->Discard();
  return status;
}

}  // namespace assay
