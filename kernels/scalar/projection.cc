#include "kernels/scalar/projection.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/float_mode.h"
#include "kernels/arithmetic/mix.h"
#include "kernels/arithmetic/product.h"
#include "kernels/blocks/block_types.h"
#include "kernels/scalar/rows.h"

namespace assay::scalar {
namespace {

// One token's activations. Those that meet quantized weights are rounded group by group.
struct InputRow {
  int64_t output_row = 0;
  std::vector<float> values;
  std::vector<int8_t> bytes;
  std::vector<float> steps;
};

// One row of weights.
struct WeightRow {
  std::vector<float> values;   // Float types only.
  std::vector<int16_t> whole;  // Per weight: its integer value, times the scale in a super-block.
  std::vector<int16_t> mins;   // Per weight: the min in a super-block, and otherwise 1.
  std::vector<float> d, dmin;  // Per sub-block. `dmin` holds the min of a small block.
};

void RoundGroups(int group_size, const Fault& fault, InputRow& row) {
  row.bytes.clear();
  row.steps.clear();
  for (size_t start = 0; start < row.values.size(); start += group_size) {
    const auto group = std::span(row.values).subspan(start, group_size);
    const Rounder rounder = RounderFor(group, fault);
    row.steps.push_back(rounder.step());
    for (const float x : group) row.bytes.push_back(rounder.ToByte(x));
  }
}

template <typename Block>
void Unpack(const std::byte* blocks, int columns, [[maybe_unused]] const MixLevels* levels,
            WeightRow& row) {
  constexpr Form kForm = Block::kForm;
  const size_t count = columns / kForm.block_size;
  if constexpr (kForm.family == Family::kFloat) {
    row.values.resize(count);
  } else {
    row.whole.resize(columns);
    row.mins.resize(columns, 1);
    row.d.resize(columns / kForm.sub_size);
    row.dmin.resize(columns / kForm.sub_size);
  }
  for (size_t b = 0; b < count; ++b) {
    Block block;
    std::memcpy(&block, blocks + b * sizeof(Block), sizeof(Block));
    if constexpr (kForm.family == Family::kFloat) {
      row.values[b] = block.Value();
    } else if constexpr (kForm.mixed) {
      for (int i = 0; i < kForm.block_size; ++i) {
        const size_t at = b * kForm.block_size + i;
        const int scale_byte = block.scales[i / kForm.sub_size];
        row.d[at / kForm.sub_size] = levels->D(scale_byte);
        row.whole[at] = static_cast<int16_t>(levels->Value(scale_byte, block.Level(i)));
      }
    } else {
      constexpr bool kSuper = kForm.family == Family::kSuperBlock;
      for (int i = 0; i < kForm.block_size; ++i) {
        const size_t at = b * kForm.block_size + i;
        const size_t sub = at / kForm.sub_size;
        if (i % kForm.sub_size == 0) {
          row.d[sub] = DecodeD<Block>(StoredD(block, i));
          if constexpr (kForm.has_min && kSuper) row.dmin[sub] = HalfToFloat(block.dmin);
          if constexpr (kForm.has_min && !kSuper) row.dmin[sub] = HalfToFloat(StoredMin(block));
        }
        int scale = 1;
        if constexpr (kSuper) scale = block.Scale(i / kForm.sub_size);
        if constexpr (kSuper && kForm.has_min) row.mins[at] = block.Min(i / kForm.sub_size);
        row.whole[at] = static_cast<int16_t>(scale * IntegerValue(block, i));
      }
    }
  }
}

int32_t IntegerDot(const std::vector<int16_t>& weights, const InputRow& x, int start, int count) {
  int32_t dot = 0;
  for (int i = start; i < start + count; ++i) dot += weights[i] * x.bytes[i];
  return dot;
}

float FloatTerm(const WeightRow& w, const InputRow& x, int start, int end) {
  float term = 0;
  for (; start < end; start += kQuarter) {
    float chain = 0;
    for (int i = start; i < std::min(start + kQuarter, end); ++i) {
      chain = fmaf(w.values[i], x.values[i], chain);
    }
    term += chain;
  }
  return term;
}

float SmallBlocksTerm(const Form& form, const WeightRow& w, const InputRow& x, int start, int end) {
  float term = 0;
  for (; start < end; start += form.sub_size) {
    const int sub = start / form.sub_size;
    const float step = x.steps[start / form.group_size()];
    term = AddSmallBlock(term, w.d[sub], IntegerDot(w.whole, x, start, form.sub_size), step);
    if (!form.has_min) continue;
    term = AddSmallBlockMin(term, w.dmin[sub], IntegerDot(w.mins, x, start, form.sub_size), step);
  }
  return term;
}

float SuperTerm(const Form& form, const WeightRow& w, const InputRow& x, int start) {
  const int b = start / form.sub_size;
  const int32_t dot = IntegerDot(w.whole, x, start, kSpan);
  if (!form.has_min) return SuperBlockTerm<false>(w.d[b], dot, 0, 0);
  return SuperBlockTerm<true>(w.d[b], dot, w.dmin[b], IntegerDot(w.mins, x, start, kSpan));
}

float Dot(const Form& form, const WeightRow& w, const InputRow& x) {
  const int columns = static_cast<int>(x.values.size());
  float sum = 0;
  for (int start = 0; start < columns; start += kSpan) {
    const int end = std::min(start + kSpan, columns);
    if (form.family == Family::kFloat) {
      sum = AddTerm(sum, FloatTerm(w, x, start, end), 1);
    } else if (form.family == Family::kSmallBlock) {
      sum = AddTerm(sum, SmallBlocksTerm(form, w, x, start, end), 1);
    } else {
      sum = AddTerm(sum, SuperTerm(form, w, x, start), x.steps[start / kSpan]);
    }
  }
  return sum;
}

void Multiply(const Projection& projection, int member, const std::vector<InputRow>& inputs,
              ThreadPool& pool) {
  const Matrix& matrix = projection.matrix;
  const Form form = FormOf(matrix.type);
  const int64_t row_bytes = RowBytes(matrix.type, matrix.columns);
  const std::byte* rows = matrix.file_rows + row_bytes * matrix.rows * member;
  const MixLevels* levels = form.mixed ? &matrix.levels[member] : nullptr;
  std::vector<WeightRow> weights(pool.size());
  pool.ParallelFor(matrix.rows, [&](int64_t row, int worker) {
    ProductBlocks::Visit(matrix.type, [&](auto tag) {
      Unpack<typename decltype(tag)::Block>(rows + row * row_bytes, matrix.columns, levels,
                                            weights[worker]);
    });
    const float bias = projection.bias != nullptr ? projection.bias[row] : 0;
    for (const InputRow& input : inputs) {
      const float sum = Dot(form, weights[worker], input);
      float& out = projection.out[input.output_row * projection.out_stride + row];
      out = Combined(projection.combine, out,
                     Activate(projection.activation, sum, bias, projection.limit));
    }
  });
}

std::vector<InputRow> InputsOf(const ProjectionInput& input, int member) {
  std::vector<InputRow> rows;
  for (int row = 0; row < input.output_rows(); ++row) {
    if (input.MemberOf(row) != member) continue;
    rows.push_back({row, std::vector<float>(input.columns)});
    Normalize(input.norm, std::span(input.Row(row), input.columns), input.fault,
              rows.back().values.data());
  }
  return rows;
}

}  // namespace

void Project(const ProjectionInput& input, std::span<const Projection> projections,
             ThreadPool& pool) {
  const ScopedDefaultFloatMode float_mode;
  for (int member = 0; member < projections.front().matrix.members; ++member) {
    std::vector<InputRow> rows = InputsOf(input, member);
    if (rows.empty()) continue;
    for (const Projection& projection : projections) {
      if (const Form form = FormOf(projection.matrix.type); form.family != Family::kFloat) {
        for (InputRow& row : rows) RoundGroups(form.group_size(), input.fault, row);
      }
      Multiply(projection, member, rows, pool);
    }
  }
}

}  // namespace assay::scalar
