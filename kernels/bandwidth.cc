#include "kernels/bandwidth.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/status.h"
#include "kernels/cuda/read_probe.h"

namespace assay {
namespace {

constexpr size_t kPieceBytes = size_t{2} << 20;
constexpr size_t kMostPieces = 512;

// A GPU's pass is so short that waiting for each would show in the result.
constexpr int kGpuPasses = 8;

// One load brings a whole cache line. A core keeps more lines in flight if it follows several
// streams, and how many are best depends on the processor.
void ReadPiece(const volatile std::byte* piece, size_t streams) {
  constexpr size_t kCacheLine = 64;
  const size_t length = kPieceBytes / streams;
  for (size_t at = 0; at < length; at += kCacheLine) {
    for (size_t stream = 0; stream < streams; ++stream) {
      [[maybe_unused]] const std::byte loaded = piece[stream * length + at];
    }
  }
}

}  // namespace

absl::StatusOr<double> MeasureBandwidth(const Device& device, Backend& backend, ThreadPool& pool) {
  ASSAY_ASSIGN_OR_RETURN(const size_t free, backend.FreeBytes());
  const auto pieces = static_cast<int>(std::clamp<size_t>(free / 2 / kPieceBytes, 1, kMostPieces));
  const size_t bytes = pieces * kPieceBytes;
  ASSAY_ASSIGN_OR_RETURN(const Buffer memory, backend.Allocate(bytes));
  const auto each_piece = [&](auto visit) {
    pool.ParallelFor(
        pieces, [&](int64_t piece, int /*worker*/) { visit(memory.get() + piece * kPieceBytes); });
  };
  const bool on_gpu = device.kind == Device::Kind::kCuda;
  // Until they are written, the host's pages are all the same one.
  if (!on_gpu) each_piece([](std::byte* piece) { std::memset(piece, 1, kPieceBytes); });

  double best = 0;
  for (const size_t streams : {1, 2, 4, 8, 1, 2, 4, 8}) {
    const auto start = std::chrono::steady_clock::now();
    if (!on_gpu) {
      each_piece([&](const std::byte* piece) { ReadPiece(piece, streams); });
    } else if (const char* error = cuda::ReadThrough(memory.get(), bytes, kGpuPasses)) {
      return Unavailable("cannot measure the GPU's bandwidth: %s", error);
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(bytes) * (on_gpu ? kGpuPasses : 1) / time.count());
  }
  return best;
}

}  // namespace assay
