#include "kernels/encode/encoder.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <utility>

#include "base/float_mode.h"
#include "base/status.h"
#include "kernels/decode.h"
#include "kernels/encode/cuda_encoder.h"
#include "kernels/encode/limits.h"
#include "kernels/encode/mix_fit.h"

namespace assay {
namespace {

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

class CpuEncoder final : public Encoder {
 public:
  using Backend = bool (*)(const EncodeJob&);

  CpuEncoder(Backend backend, std::unique_ptr<CacheLine[]> lines, size_t input_bytes,
             size_t output_bytes)
      : Encoder({lines[0].bytes, input_bytes},
                {lines[DivideUp(input_bytes, sizeof(CacheLine))].bytes, output_bytes}),
        backend_(backend),
        lines_(std::move(lines)) {}

 private:
  absl::StatusOr<bool> Run(const EncodeJob& job) override { return backend_(job); }

  Backend backend_;
  std::unique_ptr<CacheLine[]> lines_;
};

// The back ends say only that some weight is bad. This finds the first.
absl::Status DescribeBadWeight(const Slab& slab, const EncodeJob& job) {
  for (int64_t i = 0; i < job.count; ++i) {
    float weight = 0;
    Decode(job.source, job.weights + RowBytes(job.source, i), {&weight, 1});
    bool held = false;
    EncodedBlocks::Visit(job.target,
                         [&](auto tag) { held = Holds<typename decltype(tag)::Block>(weight); });
    if (held) continue;
    const std::string place = absl::StrFormat("the weight in row %d, column %d",
                                              slab.first_row + i / slab.columns, i % slab.columns);
    if (std::isnan(weight)) return InvalidInput("%s is NaN", place);
    if (std::isinf(weight)) return InvalidInput("%s is infinite", place);
    return InvalidInput("%s is %g, too large for %s", place, weight, TypeName(job.target));
  }
  return absl::InternalError("the encoder refused valid weights");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Encoder>> Encoder::Create(const Device& device, size_t input_bytes,
                                                         size_t output_bytes) {
  if (device.kind == Device::Kind::kCuda) {
    return cuda::CreateEncoder(device.index, input_bytes, output_bytes);
  }
  const size_t bytes = input_bytes + output_bytes;
  std::unique_ptr<CacheLine[]> lines(new (std::nothrow) CacheLine[bytes / sizeof(CacheLine) + 2]);
  if (!lines) return absl::ResourceExhaustedError(absl::StrCat("no memory for ", bytes, " bytes"));
  return std::make_unique<CpuEncoder>(
      device.kind == Device::Kind::kScalar ? EncodeScalar : EncodeSimd, std::move(lines),
      input_bytes, output_bytes);
}

absl::StatusOr<std::span<const std::byte>> Encoder::Encode(const Slab& slab, TensorType target,
                                                           Effort effort) {
  const ScopedDefaultFloatMode float_mode;
  const bool weighted = !slab.importances.empty() && FormOf(target).family != Family::kFloat;
  EncodeJob job = {.source = slab.type,
                   .target = target,
                   .search = SearchFor(target, effort, weighted),
                   .count = slab.columns * slab.rows,
                   .weights = input_.data(),
                   .out = output_.data()};
  if (IsMix(target)) job.search.mix = MixValuesOf(slab.codebooks);
  const size_t weight_bytes = RowBytes(slab.type, job.count);
  const size_t bytes = RowBytes(target, job.count);
  if (weight_bytes + (weighted ? ImportanceBytes(slab.columns) : 0) > input_.size() ||
      bytes > output_.size()) {
    return absl::InternalError("a slab is larger than the encoder's buffers");
  }
  if (weighted) {
    auto* repeated = reinterpret_cast<float*>(&input_[weight_bytes]);
    PrepareImportances(slab.importances, repeated);
    job.importances = repeated;
    job.columns = slab.columns;
  }
  ASSAY_ASSIGN_OR_RETURN(const bool encoded, Run(job));
  if (!encoded) return DescribeBadWeight(slab, job);
  return output_.first(bytes);
}

}  // namespace assay
