// Where a model's bits go.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gguf/index.h"
#include "gguf/roles.h"
#include "inspect/summary.h"
#include "inspect/table.h"

namespace assay {

struct TensorGroup {
  void Add(const GgufIndex& model, size_t tensor);

  // Such as "Q4_K, Q6_K", with the type of the most weights first.
  std::string TypeNames() const;

  std::vector<size_t> members;
  TensorTotals totals;
  std::map<TensorType, TensorTotals> types;
};

// As RolesOf(), for a tensor of this model.
Roles RolesIn(const GgufIndex& model, size_t tensor);

// Each group with its name.
using TensorGroups = std::vector<std::pair<Cell, TensorGroup>>;
TensorGroups GroupByRole(const GgufIndex& model);
TensorGroups GroupByLayer(const GgufIndex& model);

Table BitsByRole(const GgufIndex& model);
Table BitsByLayer(const GgufIndex& model);

}  // namespace assay
