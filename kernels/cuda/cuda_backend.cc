#include "kernels/cuda/cuda_backend.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cuda/gpus.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/projections.h"
#include "kernels/cuda/status.h"

namespace assay::cuda {
namespace {

static_assert(kMaxSplitTokens * kMaxHeads <= Queue::kCounters);

void FreeOnGpu(std::byte* memory) { cudaFree(memory); }
void FreePinned(std::byte* memory) { cudaFreeHost(memory); }

absl::StatusOr<Buffer> AllocateOnGpu(size_t bytes) {
  void* memory = nullptr;
  ASSAY_RETURN_IF_ERROR(ToStatus(cudaMalloc(&memory, std::max<size_t>(bytes, 1)),
                                 absl::StrFormat("allocate %d bytes", bytes)));
  return Buffer(static_cast<std::byte*>(memory), FreeOnGpu);
}

// Replays the kernels of `ops` with one call to the driver.
class Graph {
 public:
  Graph(Queue& queue, const std::function<void()>& ops) : queue_(queue) {
    cudaGraph_t graph = nullptr;
    // Relaxed, because an operation may have to allocate scratch memory.
    queue.Check(cudaStreamBeginCapture(queue.stream(), cudaStreamCaptureModeRelaxed));
    ops();
    queue.Check(cudaStreamEndCapture(queue.stream(), &graph));
    if (graph == nullptr) return;
    queue.Check(cudaGraphInstantiate(&replay_, graph, 0));
    cudaGraphDestroy(graph);
  }
  ~Graph() {
    if (replay_ != nullptr) cudaGraphExecDestroy(replay_);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void Launch() const {
    if (queue_.error() == cudaSuccess) queue_.Check(cudaGraphLaunch(replay_, queue_.stream()));
  }

 private:
  Queue& queue_;
  cudaGraphExec_t replay_ = nullptr;
};

class CudaBackend final : public Backend {
 public:
  absl::Status status() const { return ToStatus(queue_.error(), "run"); }

  absl::StatusOr<Buffer> Allocate(size_t bytes) override {
    ASSAY_ASSIGN_OR_RETURN(Buffer buffer, AllocateOnGpu(bytes));
    queue_.Check(cudaMemsetAsync(buffer.get(), 0, bytes, queue_.stream()));
    return buffer;
  }

  // Rows pass through scratch memory in slabs, so the file's layout is never resident whole.
  absl::StatusOr<LoadedMatrix> Load(const Matrix& matrix, bool /*multiplied*/) override {
    constexpr int64_t kSlabBytes = 32 << 20;
    ASSAY_ASSIGN_OR_RETURN(Buffer storage, AllocateOnGpu(PackedBytes(matrix)));
    const int64_t row_bytes = RowBytes(matrix.type, matrix.columns);
    const int slab_rows =
        kStripRows * static_cast<int>(std::max<int64_t>(1, kSlabBytes / row_bytes / kStripRows));
    std::byte* packed = storage.get();
    for (int first = 0; first < matrix.rows; first += slab_rows) {
      const Matrix slab = {matrix.type, std::min(slab_rows, matrix.rows - first), matrix.columns};
      const std::span rows(matrix.file_rows + first * row_bytes, slab.rows * row_bytes);
      std::byte* staged = queue_.Scratch(rows.size());
      Write(staged, rows);
      LaunchPack(queue_, slab, staged, packed);
      packed += PackedBytes(slab);
    }
    // Kernels read weights before they wait for one another.
    queue_.Check(cudaStreamSynchronize(queue_.stream()));
    ASSAY_RETURN_IF_ERROR(status());
    LoadedMatrix loaded = {matrix, std::move(storage)};
    loaded.matrix.packed = loaded.storage.get();
    return loaded;
  }

  size_t CacheBytes(const CacheShape& shape) const override { return cuda::CacheBytes(shape); }

  // A copy from pageable memory has left it when the call returns.
  void Write(void* to, std::span<const std::byte> from) override {
    queue_.Check(
        cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, queue_.stream()));
  }

  absl::StatusOr<std::span<const std::byte>> Read(const void* from, size_t bytes) override {
    if (bytes > pinned_bytes_) {
      void* memory = nullptr;
      const size_t size = std::bit_ceil(bytes);
      ASSAY_RETURN_IF_ERROR(ToStatus(cudaMallocHost(&memory, size), "allocate host memory"));
      pinned_.reset(static_cast<std::byte*>(memory));
      pinned_bytes_ = size;
    }
    queue_.Check(
        cudaMemcpyAsync(pinned_.get(), from, bytes, cudaMemcpyDeviceToHost, queue_.stream()));
    queue_.Check(cudaStreamSynchronize(queue_.stream()));
    ASSAY_RETURN_IF_ERROR(status());
    return std::span<const std::byte>(pinned_.get(), bytes);
  }

  void Lookup(const LookupOp& op) override { LaunchLookup(queue_, op); }

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    LaunchProjections(queue_, input, projections);
  }

  void Attend(const AttentionOp& op) override {
    op.tokens <= kMaxSplitTokens ? LaunchSplitAttention(queue_, op)
                                 : LaunchBatchAttention(queue_, op);
  }

  void Argmax(const ArgmaxOp& op) override { LaunchArgmax(queue_, op); }

  std::function<void()> Record(std::function<void()> ops) override {
    return [graph = std::make_shared<Graph>(queue_, ops)] { graph->Launch(); };
  }

 private:
  Queue queue_;
  Buffer pinned_ = {nullptr, FreePinned};
  size_t pinned_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int gpu) {
  ASSAY_RETURN_IF_ERROR(SelectGpu(gpu).status());
  auto backend = std::make_unique<CudaBackend>();
  ASSAY_RETURN_IF_ERROR(backend->status());
  return backend;
}

}  // namespace assay::cuda
