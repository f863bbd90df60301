#include "verify/measure/collector.h"

#include <utility>

#include "base/status.h"
#include "kernels/forwarding_backend.h"
#include "verify/measure/text.h"

namespace assay::measure {
namespace {

// Owners that share an expert take its rows out of order, in a way that depends on the batch.
absl::Status CheckOneOwnerEach(const Model& model) {
  if (model.experts() == nullptr) return absl::OkStatus();
  int held = 0;
  for (const Holding& holding : model.experts()->holdings()) held += holding.range().count;
  if (held == model.experts()->sizes().experts) return absl::OkStatus();
  return InvalidInput(
      "an imatrix needs one owner for each expert; give ranges that do not overlap, such as "
      "--expert-owner cuda=0-63 --expert-owner cpu=64-127");
}

}  // namespace

class Collector::Tap final : public ForwardingBackend {
 public:
  Tap(std::unique_ptr<Backend> backend, Collector& collector)
      : ForwardingBackend(*backend), backend_(std::move(backend)), collector_(collector) {}

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    if (!collector_.squares_) return next().Project(input, projections);
    // The logits can be a third of a small model's work, and nothing reads them.
    const bool is_output = collector_.squares_->IsOutput(projections.front().matrix);
    if (!is_output) next().Project(input, projections);
    if (!collector_.status_.ok()) return;
    const absl::StatusOr<ProjectionInput> seen = OnHost(input);
    collector_.status_ = seen.status();
    if (seen.ok() && (!is_output || collector_.with_output_)) {
      collector_.squares_->Add(*seen, projections);
    }
  }

  void Argmax(const ArgmaxOp& /*op*/) override {}

  // A recording would run past this back end.
  std::function<void()> Record(std::function<void()> ops) override { return ops; }

 private:
  // What the matrices see. It lasts until the next call of any method.
  absl::StatusOr<ProjectionInput> OnHost(ProjectionInput input) {
    const int rows = input.routes.own_inputs ? input.output_rows() : input.tokens;
    if (input.routes.members != nullptr) {
      ASSAY_ASSIGN_OR_RETURN(const auto members, Fetch(input.routes.members, input.output_rows()));
      members_.assign(members.begin(), members.end());
      input.routes.members = members_.data();
    }
    if (input.norm.weight != nullptr) {
      ASSAY_RETURN_IF_ERROR(Reserve(sizeof(float) * rows * input.columns));
      ProjectionInput plain = input;
      plain.tokens = rows;
      plain.routes = {};
      next().Normalize({.input = plain, .out = As<float>(normalized_)});
      input.values = As<float>(normalized_);
      input.stride = 0;
    }
    const int64_t stride = input.stride > 0 ? input.stride : input.columns;
    ASSAY_ASSIGN_OR_RETURN(const auto values,
                           Fetch(input.values, (rows - 1) * stride + input.columns));
    input.values = values.data();
    return input;
  }

  template <typename T>
  absl::StatusOr<std::span<const T>> Fetch(const T* values, size_t count) {
    ASSAY_ASSIGN_OR_RETURN(const auto bytes, next().Read(values, count * sizeof(T)));
    return std::span(reinterpret_cast<const T*>(bytes.data()), count);
  }

  absl::Status Reserve(size_t bytes) {
    if (bytes <= normalized_bytes_) return absl::OkStatus();
    ASSAY_ASSIGN_OR_RETURN(normalized_, next().Allocate(bytes));
    normalized_bytes_ = bytes;
    return absl::OkStatus();
  }

  std::unique_ptr<Backend> backend_;
  Collector& collector_;
  Buffer normalized_ = {nullptr, nullptr};
  size_t normalized_bytes_ = 0;
  std::vector<int32_t> members_;
};

std::unique_ptr<Backend> Collector::Wrap(std::unique_ptr<Backend> backend) {
  return std::make_unique<Tap>(std::move(backend), *this);
}

absl::StatusOr<Imatrix> Collector::Run(Session& session, const TextChunks& text,
                                       absl::FunctionRef<void()> after_chunk) {
  ASSAY_RETURN_IF_ERROR(CheckFits(text, session));
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(text.length, 0));
  ASSAY_RETURN_IF_ERROR(CheckOneOwnerEach(*model));
  squares_.emplace(session.file(), session.pool());
  for (int index = 0; index < text.count(); ++index) {
    context->Rewind(0);
    // The last layer runs only for tokens whose prediction is asked for.
    ASSAY_RETURN_IF_ERROR(context->PredictEach(text.Chunk(index), 0).status());
    ASSAY_RETURN_IF_ERROR(status_);
    after_chunk();
  }
  ASSAY_ASSIGN_OR_RETURN(Imatrix imatrix, std::move(*squares_).Finish());
  squares_.reset();
  imatrix.chunk_count = text.count();
  imatrix.chunk_size = text.length;
  return imatrix;
}

}  // namespace assay::measure
