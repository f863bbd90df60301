#include "quantize/calibrate/script.h"

#include <algorithm>

namespace assay::calibrate {
namespace {

struct Issuer {
  void operator()(const LookupOp& op) { backend.Lookup(op); }
  void operator()(const ProjectOp& op) { backend.Project(op.input, op.projections); }
  void operator()(const NormalizeOp& op) { backend.Normalize(op); }
  void operator()(const AttentionOp& op) { backend.Attend(op); }
  void operator()(const RouteOp& op) { backend.Route(op); }
  void operator()(const SumRoutesOp& op) { backend.SumRoutes(op); }
  void operator()(const AppendRowsOp& op) { backend.AppendRows(op); }
  void operator()(const SelectRowsOp& op) { backend.SelectRows(op); }
  void operator()(const AttendRowsOp& op) { backend.AttendRows(op); }
  void operator()(const MixStreamsOp& op) { backend.MixStreams(op); }

  Backend& backend;
};

}  // namespace

std::vector<Matrix*> UsesOf(Op& op) {
  std::vector<Matrix*> matrices;
  if (auto* lookup = std::get_if<LookupOp>(&op)) matrices.push_back(&lookup->table);
  if (auto* project = std::get_if<ProjectOp>(&op)) {
    for (Projection& projection : project->projections) matrices.push_back(&projection.matrix);
  }
  return matrices;
}

std::vector<Matrix> MatricesOf(const Op& op) {
  Op copy = op;
  std::vector<Matrix> matrices;
  for (const Matrix* matrix : UsesOf(copy)) {
    if (std::ranges::count(matrices, matrix->tensor, &Matrix::tensor) == 0)
      matrices.push_back(*matrix);
  }
  return matrices;
}

void Issue(std::span<const Op> ops, Backend& backend) {
  for (const Op& op : ops) std::visit(Issuer{backend}, op);
}

}  // namespace assay::calibrate
