#include "tests/runtime/fake_gpu.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "gguf/mix_codebooks.h"

namespace assay {

FakeGpu::FakeGpu(ThreadPool& pool, FakeMemory& memory, std::string name,
                 std::vector<std::string>* log)
    : ScalarBackend(pool), memory_(memory), name_(std::move(name)), log_(log) {}

std::map<const std::byte*, FakeGpu::Block>& FakeGpu::Blocks() {
  static std::map<const std::byte*, Block> blocks;
  return blocks;
}

void FakeGpu::Free(std::byte* buffer) {
  const Block& block = Blocks().at(buffer);
  if (block.weights != nullptr) {
    EXPECT_TRUE(Blocks().contains(block.weights)) << "weights were freed before their codebooks";
    ++block.owner->codebooks_freed;
  }
  block.owner->memory_.used -= block.bytes;
  Blocks().erase(buffer);
}

absl::StatusOr<Buffer> FakeGpu::Allocate(size_t bytes) {
  const std::byte* weights = std::exchange(awaiting_codebooks_, nullptr);
  if (memory_.allocations_left-- == 0 || bytes > memory_.size - memory_.used) {
    return Unavailable("the fake is out of memory");
  }
  ASSAY_ASSIGN_OR_RETURN(Buffer memory, ScalarBackend::Allocate(bytes));
  std::byte* buffer = memory.get();
  memory_.used += bytes;
  Blocks().emplace(buffer, Block{this, bytes, std::move(memory), weights});
  return Buffer(buffer, Free);
}

absl::StatusOr<LoadedMatrix> FakeGpu::Load(const Matrix& matrix, bool /*multiplied*/) {
  ASSAY_ASSIGN_OR_RETURN(Buffer storage, Allocate(LoadedBytes(matrix)));
  if (IsMix(matrix.type)) awaiting_codebooks_ = storage.get();
  return LoadedMatrix{matrix, std::move(storage)};
}

size_t FakeGpu::LoadedBytes(const Matrix& matrix) const {
  return RowBytes(matrix.type, matrix.columns) * matrix.rows * matrix.members;
}

absl::StatusOr<std::span<const std::byte>> FakeGpu::Read(const void* from, size_t bytes) {
  if (log_ != nullptr) log_->push_back(name_ + " read");
  if (broken) return Unavailable("the fake is broken");
  ASSAY_ASSIGN_OR_RETURN(const auto view, ScalarBackend::Read(from, bytes));
  last_read_.assign(view.begin(), view.end());
  return std::span<const std::byte>(last_read_);
}

void FakeGpu::Project(const ProjectionInput& input, std::span<const Projection> projections) {
  std::ranges::fill(last_read_, std::byte{0xff});  // That view has expired.
  if (log_ != nullptr && input.routes.members != nullptr && !input.routes.own_inputs) {
    log_->push_back(name_ + " run");
  }
  ScalarBackend::Project(input, projections);
}

std::function<void()> FakeGpu::Record(std::function<void()> ops) {
  ++recordings;
  return ops;
}

}  // namespace assay
