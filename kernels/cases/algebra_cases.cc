#include "kernels/cases/algebra_cases.h"

#include "kernels/cases/operands.h"

namespace assay {

MultiplyCase::MultiplyCase(int rows, int columns, int depth, Random& random) {
  const bool transposed = random.Int(0, 1) == 1;
  const int stored_terms = depth + 3;
  op = {.left = {nullptr, transposed ? 1 : rows + 1},
        .right = {nullptr, columns + 2},
        .left_row_stride = transposed ? stored_terms : 1,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .into = static_cast<MultiplyOp::Into>(random.Int(0, 2)),
        .out_stride = columns + 5};
  op.upper = random.Int(0, 2) == 0;
  left = random.Normals(size_t{1} * (rows + 1) * stored_terms);
  right = random.Normals(op.right.term_stride * stored_terms);
  before = random.Normals(op.out_stride * rows);
  if (random.Int(0, 1) == 1) gains = random.Normals(depth);
  terms.resize(random.Int(0, 1) * depth);
  for (int32_t& term : terms) term = static_cast<int32_t>(random.Int(0, stored_terms - 1));
}

OpResult MultiplyCase::Run(Backend& backend) const {
  Operands operands(backend);
  MultiplyOp own = op;
  own.left.values = operands.Copy(left);
  own.right.values = operands.Copy(right);
  own.terms = operands.Copy(terms);
  own.gains = operands.Copy(gains);
  own.out = reinterpret_cast<float*>(operands.Allocate(before.size() * sizeof(float)));
  backend.Copy(own.out, operands.Copy(before), before.size() * sizeof(float));
  backend.Multiply(own);
  std::vector<float> out = operands.Read(own.out, before.size());
  for (int64_t m = 0; op.upper && m < op.rows; ++m) {
    std::copy_n(&before[m * op.out_stride], std::min<int64_t>(m, op.columns),
                &out[m * op.out_stride]);
  }
  return operands.Result(std::move(out));
}

}  // namespace assay
