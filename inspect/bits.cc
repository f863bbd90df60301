#include "inspect/bits.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_join.h"

namespace assay {
namespace {

Table GroupTable(const GgufIndex& model, const std::string& key, const Column& label,
                 const TensorGroups& groups) {
  const TensorTotals whole = Summarize(model).totals;
  Table table = {key,
                 {label,
                  {"Tensors", "tensors"},
                  {"Weights", "weights"},
                  {"Size", "bytes"},
                  {"Share", "share"},
                  {"Bits/weight", "bits_per_weight"},
                  {"Types", "types"}}};
  for (const auto& [name, group] : groups) {
    const TensorTotals& totals = group.totals;
    const double share =
        static_cast<double>(totals.bytes) / static_cast<double>(std::max<int64_t>(whole.bytes, 1));
    table.rows.push_back(
        {name, IntegerCell(totals.tensors), CountCell(totals.weights),
         totals.sized ? SizeCell(totals.bytes) : Cell(), totals.sized ? PercentCell(share) : Cell(),
         totals.sized ? FixedCell(totals.bits_per_weight()) : Cell(), TextCell(group.TypeNames())});
  }
  return table;
}

}  // namespace

void TensorGroup::Add(const GgufIndex& model, size_t tensor) {
  members.push_back(tensor);
  totals.Add(model, tensor);
  types[model.tensors()[tensor].type].Add(model, tensor);
}

std::string TensorGroup::TypeNames() const {
  return absl::StrJoin(ByWeights(types), ", ", [](std::string* out, const Summary::OfType& of) {
    *out += TypeName(of.type);
  });
}

Roles RolesIn(const GgufIndex& model, size_t tensor) {
  return RolesOf(model.tensors()[tensor], /*tied_embedding=*/!model.FindTensor("output.weight"));
}

TensorGroups GroupByRole(const GgufIndex& model) {
  std::map<Roles, TensorGroup> roles;
  for (size_t i = 0; i < model.tensors().size(); ++i) roles[RolesIn(model, i)].Add(model, i);
  TensorGroups groups;
  for (const auto& [role, group] : roles) {
    if (role != 0) groups.emplace_back(TextCell(RoleNames(role)), group);
  }
  if (roles.contains(0)) groups.emplace_back(Cell{"norms and the like"}, roles[0]);
  return groups;
}

TensorGroups GroupByLayer(const GgufIndex& model) {
  std::map<std::optional<int>, TensorGroup> layers;
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    layers[LayerOf(model.tensors()[i].name)].Add(model, i);
  }
  TensorGroups groups;
  groups.reserve(layers.size());
  for (const auto& [layer, group] : layers) {
    groups.emplace_back(layer ? IntegerCell(*layer) : Cell{"none"}, group);
  }
  return groups;
}

Table BitsByRole(const GgufIndex& model) {
  return GroupTable(model, "roles", {"Role", "role"}, GroupByRole(model));
}

Table BitsByLayer(const GgufIndex& model) {
  return GroupTable(model, "layers", {"Layer", "layer"}, GroupByLayer(model));
}

}  // namespace assay
