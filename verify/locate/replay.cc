#include "verify/locate/replay.h"

#include <algorithm>
#include <utility>

#include "base/progress.h"
#include "base/status.h"
#include "gguf/roles.h"
#include "kernels/open_backend.h"
#include "runtime/experts/store.h"

namespace assay::locate {
namespace {

// Unlike that of most runs, so that a fault of the CPU's code for large batches does not recur.
constexpr int kBatch = 96;

}  // namespace

Replay::Replay(const GgufReader& file, std::span<const int32_t> tokens,
               std::unique_ptr<Backend> fast, ThreadPool& pool, size_t spare_bytes)
    : tokens_(tokens),
      fast_(std::move(fast)),
      witness_(*fast_, pool, spare_bytes),
      tracer_(witness_, file) {}

absl::StatusOr<std::unique_ptr<Replay>> Replay::Open(const GgufReader& file, ModelOptions options,
                                                     std::span<const int32_t> tokens,
                                                     ThreadPool& pool) {
  ASSAY_ASSIGN_OR_RETURN(std::unique_ptr<Backend> fast, OpenBackend({Device::Kind::kCpu}, pool));
  ASSAY_ASSIGN_OR_RETURN(const size_t free_bytes, fast->FreeBytes());
  std::unique_ptr<Replay> replay(new Replay(file, tokens, std::move(fast), pool, free_bytes / 2));
  options.place_experts_later = false;
  ASSAY_ASSIGN_OR_RETURN(replay->model_, Model::Load(file, replay->tracer_, options));
  const int count = static_cast<int>(tokens.size());
  ASSAY_ASSIGN_OR_RETURN(replay->context_,
                         Context::Create(*replay->model_, count, kBatch, /*rewind=*/count));
  return replay;
}

absl::Status Replay::Run(int scalar_from, int end) {
  context_->Rewind(std::min(scalar_from, static_cast<int>(trace_.logits.size())));
  ProgressBar progress("replaying", end - context_->position());
  for (int first = context_->position(); first < end; first = context_->position()) {
    const bool is_scalar = first >= scalar_from;
    const int count = std::min(kBatch, (is_scalar ? end : scalar_from) - first);
    witness_.UseDefinition(is_scalar);
    const absl::Status status =
        tracer_.Run(*context_, tokens_.subspan(first, count), Depth::kEveryOperation, trace_);
    if (absl::IsInvalidArgument(status)) break;
    ASSAY_RETURN_IF_ERROR(status);
    progress.Advance(count);
  }
  return absl::OkStatus();
}

double WorkPerToken(const GgufReader& file, const Model& model, int positions) {
  // A head's channel meets each key's two limbs and each value.
  constexpr double kWorkPerKey = 4;
  const ExpertStore* store = model.experts();
  double work = 0;
  for (const TensorInfo& tensor : file.tensors()) {
    const Roles roles = RolesOf(tensor, /*tied_embedding=*/false);
    const bool is_routed = store != nullptr && (roles & role::kExperts) != 0;
    const double share = is_routed ? 1.0 * store->sizes().slots / store->sizes().experts : 1;
    work += share * static_cast<double>(tensor.elements());
    if (roles == role::kAttentionOutput) {
      work += kWorkPerKey * positions * static_cast<double>(tensor.columns());
    }
  }
  return work;
}

}  // namespace assay::locate
