#include "kernels/encode/cuda_encoder.h"

#include <utility>

#include "kernels/blocks/block_types.h"
#include "kernels/cuda/status.h"
#include "kernels/encode/cuda_job.h"

namespace assay::cuda {
namespace {

// The pinned buffer and the GPU's have the same layout.
struct Layout {
  size_t input_bytes, output_bytes;

  size_t output() const { return RoundUp(input_bytes, 256); }
  size_t flag() const { return output() + RoundUp(output_bytes, 256); }
  size_t size() const { return flag() + sizeof(int); }
};

struct Resources {
  std::unique_ptr<void, decltype(&cudaFreeHost)> pinned{nullptr, cudaFreeHost};
  std::unique_ptr<void, decltype(&cudaFree)> on_gpu{nullptr, cudaFree};
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream{nullptr, cudaStreamDestroy};

  std::byte* Pinned(size_t offset) const { return static_cast<std::byte*>(pinned.get()) + offset; }
  std::byte* OnGpu(size_t offset) const { return static_cast<std::byte*>(on_gpu.get()) + offset; }
};

class CudaEncoder final : public Encoder {
 public:
  CudaEncoder(int gpu, Layout layout, Resources resources)
      : Encoder({resources.Pinned(0), layout.input_bytes},
                {resources.Pinned(layout.output()), layout.output_bytes}),
        gpu_(gpu),
        layout_(layout),
        resources_(std::move(resources)) {}

 private:
  absl::StatusOr<bool> Run(const EncodeJob& job) override {
    // Converting floats takes less time than sending them.
    if (FormOf(job.target).family == Family::kFloat || job.count == 0) return EncodeSimd(job);

    cudaStream_t stream = resources_.stream.get();
    std::byte* weights = resources_.OnGpu(0);
    EncodeJob on_gpu = job;
    on_gpu.weights = weights;
    on_gpu.out = resources_.OnGpu(layout_.output());
    int64_t input_bytes = RowBytes(job.source, job.count);
    if (job.importances != nullptr) {
      on_gpu.importances = reinterpret_cast<const float*>(weights + input_bytes);
      input_bytes += ImportanceBytes(job.columns);
    }
    int* refused = reinterpret_cast<int*>(resources_.Pinned(layout_.flag()));
    *refused = 0;

    ASSAY_RETURN_IF_ERROR(ToStatus(cudaSetDevice(gpu_), "open the GPU"));
    ASSAY_RETURN_IF_ERROR(
        ToStatus(cudaMemcpyAsync(weights, job.weights, input_bytes, cudaMemcpyHostToDevice, stream),
                 "send weights"));
    ASSAY_RETURN_IF_ERROR(ToStatus(LaunchJob(on_gpu, refused, stream), "start an encoder"));
    ASSAY_RETURN_IF_ERROR(
        ToStatus(cudaMemcpyAsync(job.out, on_gpu.out, RowBytes(job.target, job.count),
                                 cudaMemcpyDeviceToHost, stream),
                 "fetch blocks"));
    ASSAY_RETURN_IF_ERROR(ToStatus(cudaStreamSynchronize(stream), "encode"));
    return *refused == 0;
  }

  int gpu_;
  Layout layout_;
  Resources resources_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Encoder>> CreateEncoder(int gpu, size_t input_bytes,
                                                       size_t output_bytes) {
  const Layout layout = {input_bytes, output_bytes};
  Resources resources;
  void* memory = nullptr;
  cudaStream_t stream = nullptr;
  ASSAY_RETURN_IF_ERROR(ToStatus(cudaSetDevice(gpu), "open the GPU"));
  ASSAY_RETURN_IF_ERROR(ToStatus(cudaMallocHost(&memory, layout.size()), "pin memory"));
  resources.pinned.reset(memory);
  ASSAY_RETURN_IF_ERROR(ToStatus(cudaMalloc(&memory, layout.size()), "allocate GPU memory"));
  resources.on_gpu.reset(memory);
  ASSAY_RETURN_IF_ERROR(
      ToStatus(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
  resources.stream.reset(stream);
  return std::make_unique<CudaEncoder>(gpu, layout, std::move(resources));
}

}  // namespace assay::cuda
