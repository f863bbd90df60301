#include "kernels/cases/expert_cases.h"

#include "kernels/cases/operands.h"

namespace assay {

RouteCase::RouteCase(const RouteOp& op, Random& random)
    : op(op), logits(random.Normals(size_t{1} * op.tokens * op.experts)) {
  constexpr float kSpreads[] = {1, 0.01F, 4, 12};
  for (size_t i = 0; i < logits.size(); ++i) logits[i] *= kSpreads[i / op.experts % 4];
}

void RouteCase::AddTable(Random& random) {
  constexpr int kVocabulary = 50;
  for (int i = 0; i < kVocabulary * op.slots; ++i) {
    table.push_back(static_cast<int32_t>(random.Int(0, op.experts - 1)));
  }
  for (int i = 0; i < op.tokens; ++i) {
    token_ids.push_back(static_cast<int32_t>(random.Int(0, kVocabulary - 1)));
  }
}

OpResult RouteCase::Run(Backend& backend) const {
  Operands operands(backend);
  const size_t count = size_t{1} * (op.tokens + 1) * op.slots;
  RouteOp route = op;
  route.logits = operands.Copy(logits);
  route.bias = operands.Copy(bias);
  route.table = operands.Copy(table);
  route.token_ids = operands.Copy(token_ids);
  route.ids = operands.Copy(std::vector<int32_t>(count, -1));
  route.weights = operands.Copy(std::vector<float>(count, -1));
  route.fault = operands.fault();
  backend.Route(route);
  std::vector<float> values;
  operands.Collect(route.ids, count, values);
  operands.Collect(route.weights, count, values);
  return operands.Result(values);
}

SumRoutesCase::SumRoutesCase(const SumRoutesOp& op, bool with_rows, Random& random)
    : op(op),
      results(random.Normals(size_t{1} * op.tokens * op.slots * op.columns)),
      weights(random.Normals(size_t{1} * op.tokens * op.slots)),
      old_output(random.Normals(size_t{1} * (op.tokens + 1) * op.columns)) {
  for (size_t i = 0; with_rows && i < weights.size(); ++i) {
    rows.push_back(static_cast<int32_t>(random.Int(0, std::ssize(weights) - 1)));
  }
}

OpResult SumRoutesCase::Run(Backend& backend) const {
  Operands operands(backend);
  SumRoutesOp sum = op;
  sum.results = operands.Copy(results);
  sum.rows = operands.Copy(rows);
  sum.weights = operands.Copy(weights);
  sum.out = operands.Copy(old_output);
  backend.SumRoutes(sum);
  return operands.Result(operands.Read(sum.out, old_output.size()));
}

}  // namespace assay
