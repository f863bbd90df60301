#include "kernels/cpu/cpu_backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/status.h"
#include "kernels/blocks/block_types.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/cache_layout.h"
#include "kernels/cpu/float_product.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/latent.h"
#include "kernels/cpu/projection.h"
#include "kernels/cpu/scratch.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/weight_arena.h"
#include "kernels/decode.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay::cpu {
namespace {

// Threads that fill the same huge page would each wait for the kernel to clear one.
constexpr size_t kPackTaskBytes = size_t{2} << 20;

// For operations that take a token in a few microseconds.
constexpr int kTaskTokens = 8;

// MixStreams() takes more tokens in turns, so that its second step finds the streams in a cache.
constexpr int kStreamTurnTokens = 4 * kStreamTokens;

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
  CpuBackend(const Kernels& kernels, ThreadPool& pool)
      : ScalarBackend(pool),
        products_(kernels.products),
        rows_(kernels.rows),
        arena_(*this),
        projector_(products_, pool),
        attender_(kernels.attention, pool),
        row_attender_(kernels.latent, pool),
        multiplier_(pool) {}

  absl::StatusOr<LoadedMatrix> Load(const Matrix& matrix, bool multiplied) override {
    LoadedMatrix loaded = {matrix};
    const int panel_rows = products_.panel_rows;
    const int panels = DivideUp(matrix.rows, panel_rows) * matrix.members;
    if (!multiplied || panels == 0) return loaded;
    const size_t panel_bytes = PackedRowBytes(matrix) * panel_rows;
    ASSAY_ASSIGN_OR_RETURN(loaded.storage, arena_.Allocate(panels * panel_bytes));
    loaded.matrix.packed = loaded.storage.get();
    const int task_panels = std::min(static_cast<int>(kPackTaskBytes / panel_bytes) + 1,
                                     DivideUp(panels, pool().size()));
    ForEachItem(pool(), panels, task_panels, [&](int panel) {
      PackPanel(matrix, panel, panel_rows, loaded.storage.get() + panel * panel_bytes);
    });
    MarkUnused(std::span(matrix.file_rows,
                         RowBytes(matrix.type, matrix.columns) * matrix.rows * matrix.members));
    return loaded;
  }

  size_t LoadedBytes(const Matrix& matrix) const override {
    return PackedRowBytes(matrix) * RoundUp(matrix.rows, products_.panel_rows) * matrix.members;
  }

  size_t CacheBytes(const CacheShape& shape) const override { return CacheLayout(shape).bytes(); }

  void Lookup(const LookupOp& op) override { ForEachToken(op, op.tokens, LookUpRow); }

  void Project(const ProjectionInput& input, std::span<const Projection> projections) override {
    projector_.Run(input, projections);
  }

  void Normalize(const NormalizeOp& op) override {
    ForEachToken(op, op.input.tokens, rows_.normalize);
  }

  void Attend(const AttentionOp& op) override { attender_.Run(op); }

  void Argmax(const ArgmaxOp& op) override {
    ForEachItem(pool(), op.tokens, 1, [&](int token) { rows_.argmax(op, token); });
  }

  void Route(const RouteOp& op) override { ForEachToken(op, op.tokens, rows_.route); }
  void SumRoutes(const SumRoutesOp& op) override { ForEachToken(op, op.tokens, rows_.sum_routes); }

  void AppendRows(const AppendRowsOp& op) override { row_attender_.Append(op); }
  void SelectRows(const SelectRowsOp& op) override { row_attender_.Select(op); }
  void AttendRows(const AttendRowsOp& op) override { row_attender_.Attend(op); }

  void MixStreams(const MixStreamsOp& op) override {
    const int spans = DivideUp(op.width, kSpan);
    const size_t token_terms = StreamTerms(op);
    float* terms = Reserve(stream_terms_, kStreamTurnTokens * token_terms);
    for (int first = 0; first < op.tokens; first += kStreamTurnTokens) {
      const int tokens = std::min(kStreamTurnTokens, op.tokens - first);
      ForEachItem(pool(), DivideUp(tokens, kStreamTokens) * spans, 1, [&](int index) {
        const Range own = Piece(index / spans, kStreamTokens, tokens);
        rows_.update_streams(op, {first + own.first, first + own.end}, index % spans,
                             terms + own.first * token_terms);
      });
      ForEachItem(pool(), tokens, 1,
                  [&](int nth) { rows_.mix_input(op, first + nth, terms + nth * token_terms); });
    }
  }

  void Multiply(const MultiplyOp& op) override { multiplier_.Run(op); }

 private:
  template <typename Op>
  void ForEachToken(const Op& op, int tokens, void (*step)(const Op&, int token)) {
    ForEachItem(pool(), tokens, kTaskTokens, [&](int token) { step(op, token); });
  }

  static void LookUpRow(const LookupOp& op, int token) {
    constexpr int kPiece = 4 * kSpan;
    const Matrix& table = op.table;
    const int64_t row = op.consecutive ? *op.ids + token : op.ids[token];
    std::array<float, kPiece> values;
    for (int first = 0; first < table.columns; first += kPiece) {
      const int count = std::min(kPiece, table.columns - first);
      Decode(table.type, table.file_rows + RowBytes(table.type, row * table.columns + first),
             std::span(values).first(count));
      float* out = op.out + int64_t{token} * table.columns + first;
      for (int i = 0; i < count; ++i) out[i] = Combined(op.combine, out[i], values[i] * op.scale);
    }
  }

  const ProductKernels& products_;
  const RowKernels& rows_;
  WeightArena arena_;
  Projector projector_;
  Attender attender_;
  RowAttender row_attender_;
  FloatMultiplier multiplier_;
  std::vector<float> stream_terms_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(ThreadPool& pool, Dots dots) {
  const Kernels* kernels = dots == Dots::kBest ? ExtendedKernels() : nullptr;
  if (kernels == nullptr) kernels = PlainKernels();
  if (kernels == nullptr) return std::make_unique<scalar::ScalarBackend>(pool);
  return std::make_unique<CpuBackend>(*kernels, pool);
}

}  // namespace assay::cpu
