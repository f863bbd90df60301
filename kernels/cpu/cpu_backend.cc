#include "kernels/cpu/cpu_backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "gguf/mix_codebooks.h"
#include "kernels/blocks/block_types.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/cache_layout.h"
#include "kernels/cpu/projection.h"
#include "kernels/cpu/weight_arena.h"
#include "kernels/decode.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay::cpu {
namespace {

// Threads that fill the same huge page would each wait for the kernel to clear one.
constexpr size_t kPackTaskBytes = size_t{2} << 20;

constexpr int kLookupTokens = 16;

// Tells the system to take these pages first when memory runs short. Stronger advice would lose
// data that is on the heap, or make the next run read the file from its disk again.
void MarkUnused([[maybe_unused]] std::span<const std::byte> bytes) {
#ifdef MADV_COLD
  const size_t skew = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data()) - skew, bytes.size() + skew, MADV_COLD);
#endif
}

class CpuBackend final : public scalar::ScalarBackend {
 public:
  CpuBackend(const ProductKernels& products, const AttentionKernels& attention, ThreadPool& pool)
      : ScalarBackend(pool),
        products_(products),
        arena_(*this),
        projector_(products, pool),
        attender_(attention, pool) {}

  absl::StatusOr<LoadedMatrix> Load(const Matrix& matrix, bool multiplied) override {
    LoadedMatrix loaded = {matrix};
    if (!multiplied || matrix.rows == 0 || matrix.members > 1 || IsMix(matrix.type)) return loaded;
    const int panel_rows = products_.panel_rows;
    const int panels = DivideUp(matrix.rows, panel_rows);
    const size_t panel_bytes = PackedRowBytes(matrix) * panel_rows;
    ASSAY_ASSIGN_OR_RETURN(loaded.storage, arena_.Allocate(panels * panel_bytes));
    loaded.matrix.packed = loaded.storage.get();
    const int task_panels = std::min(static_cast<int>(kPackTaskBytes / panel_bytes) + 1,
                                     DivideUp(panels, pool().size()));
    pool().ParallelFor(DivideUp(panels, task_panels), [&](int64_t index, int /*worker*/) {
      const Range piece = Piece(static_cast<int>(index), task_panels, panels);
      for (int panel = piece.first; panel < piece.end; ++panel) {
        PackPanel(matrix, panel * panel_rows, panel_rows,
                  loaded.storage.get() + panel * panel_bytes);
      }
    });
    MarkUnused(std::span(matrix.file_rows, RowBytes(matrix.type, matrix.columns) * matrix.rows));
    return loaded;
  }

  size_t LoadedBytes(const Matrix& matrix) const override {
    return PackedRowBytes(matrix) * RoundUp(matrix.rows, products_.panel_rows) * matrix.members;
  }

  size_t CacheBytes(const CacheShape& shape) const override { return CacheLayout(shape).bytes(); }

  void Lookup(const LookupOp& op) override {
    pool().ParallelFor(DivideUp(op.tokens, kLookupTokens), [&](int64_t index, int /*worker*/) {
      const Range tokens = Piece(static_cast<int>(index), kLookupTokens, op.tokens);
      for (int token = tokens.first; token < tokens.end; ++token) LookUpRow(op, token);
    });
  }

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    const auto is_packed = [](const Projection& p) { return p.matrix.packed != nullptr; };
    if (input.routes.slots > 0 || !std::ranges::all_of(projections, is_packed)) {
      return ScalarBackend::Project(input, projections);
    }
    projector_.Run(input, projections);
  }

  void Attend(const AttentionOp& op) override { attender_.Run(op); }

  void Argmax(const ArgmaxOp& op) override {
    pool().ParallelFor(op.tokens, [&](int64_t token, int /*worker*/) {
      products_.argmax(op, static_cast<int>(token));
    });
  }

 private:
  static void LookUpRow(const LookupOp& op, int64_t token) {
    constexpr int kPiece = 4 * kSpan;
    const Matrix& table = op.table;
    const int64_t row = op.consecutive ? *op.ids + token : op.ids[token];
    std::array<float, kPiece> values;
    for (int first = 0; first < table.columns; first += kPiece) {
      const int count = std::min(kPiece, table.columns - first);
      Decode(table.type, table.file_rows + RowBytes(table.type, row * table.columns + first),
             std::span(values).first(count));
      float* out = op.out + token * table.columns + first;
      for (int i = 0; i < count; ++i) out[i] = Combined(op.combine, out[i], values[i] * op.scale);
    }
  }

  const ProductKernels& products_;
  WeightArena arena_;
  Projector projector_;
  Attender attender_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(ThreadPool& pool) {
  const ProductKernels* products = BestProductKernels();
  if (products == nullptr) return std::make_unique<scalar::ScalarBackend>(pool);
  return std::make_unique<CpuBackend>(*products, *BestAttentionKernels(), pool);
}

}  // namespace assay::cpu
