#include "verify/audit/reference.h"

#include <algorithm>

#include "base/status.h"

namespace assay::audit {

absl::StatusOr<std::unique_ptr<ModelReference>> ModelReference::Load(Session& session) {
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  return std::unique_ptr<ModelReference>(new ModelReference(session, *model));
}

absl::Status ModelReference::Evaluate(std::span<const int32_t> sequence, size_t first,
                                      RowSink sink) {
  if (sequence.size() > capacity_) {
    // Enough for the built-in suite at once, and for a long prompt's reply.
    constexpr size_t kLeast = 4096;
    const size_t roomy = std::max(kLeast, sequence.size() + sequence.size() / 8);
    context_.reset();
    held_.clear();
    capacity_ = 0;
    const size_t capacity = std::max(sequence.size(), std::min<size_t>(roomy, context_length()));
    ASSAY_ASSIGN_OR_RETURN(context_, session_.NewContext(static_cast<int64_t>(capacity)));
    capacity_ = capacity;
  }
  const size_t kept = std::ranges::mismatch(held_, sequence.first(first)).in1 - held_.begin();
  context_->Rewind(static_cast<int>(kept));
  held_.resize(kept);
  ASSAY_RETURN_IF_ERROR(context_->Evaluate(
      sequence.subspan(kept), first - kept,
      [&](size_t /*first*/, std::span<const float> logits, std::span<const int32_t> likeliest) {
        const size_t width = model_.vocabulary();
        for (size_t row = 0; row < likeliest.size(); ++row)
          sink(logits.subspan(row * width, width));
        return absl::OkStatus();
      }));
  held_.assign(sequence.begin(), sequence.end());
  return absl::OkStatus();
}

}  // namespace assay::audit
