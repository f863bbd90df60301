#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kernels/scalar/scalar_backend.h"

namespace assay {

// The memory of a device, which several back ends may share.
struct FakeMemory {
  size_t size = SIZE_MAX / 4;
  size_t used = 0;
  int allocations_left = INT32_MAX;  // The next one fails.
};

// Computes as the scalar back end does, but its weights take up memory, which can run out. It fails
// the test if a stack's weights are freed while its codebooks are not.
class FakeGpu final : public scalar::ScalarBackend {
 public:
  // `log` gets the name and "run" for each product with experts, or "read" for each Read().
  FakeGpu(ThreadPool& pool, FakeMemory& memory, std::string name = "",
          std::vector<std::string>* log = nullptr);

  absl::StatusOr<Buffer> Allocate(size_t bytes) override;
  absl::StatusOr<LoadedMatrix> Load(const Matrix& matrix, bool multiplied) override;
  size_t LoadedBytes(const Matrix& matrix) const override;
  absl::StatusOr<size_t> FreeBytes() override { return memory_.size - memory_.used; }
  absl::StatusOr<std::span<const std::byte>> Read(const void* from, size_t bytes) override;
  void Project(const ProjectionInput& input, std::span<const Projection> projections) override;
  std::function<void()> Record(std::function<void()> ops) override;

  int recordings = 0;
  int codebooks_freed = 0;
  bool broken = false;  // Read() fails.

 private:
  struct Block {
    FakeGpu* owner;
    size_t bytes;
    Buffer memory;
    const std::byte* weights;  // If it holds codebooks.
  };

  static std::map<const std::byte*, Block>& Blocks();
  static void Free(std::byte* buffer);

  FakeMemory& memory_;
  std::string name_;
  std::vector<std::string>* log_;
  const std::byte* awaiting_codebooks_ = nullptr;
  std::vector<std::byte> last_read_;
};

}  // namespace assay
