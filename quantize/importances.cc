#include "quantize/importances.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/float_mode.h"
#include "base/status.h"
#include "gguf/roles.h"
#include "quantize/expert_entries.h"
#include "quantize/name_list.h"

namespace assay {
namespace {

constexpr size_t kMostNamesInError = 32;

using Names = std::vector<std::string>;

struct Findings {
  Names not_finite, wrong_length;                        // Errors.
  Names missing, stood_in, unseen, blank, zeros, alien;  // Warnings.
};

bool IsSound(const Imatrix::Entry& entry) {
  return std::all_of(entry.sums.begin(), entry.sums.end(), IsValidImportance) &&
         std::all_of(entry.counts.begin(), entry.counts.end(), IsValidImportance);
}

std::string WithExperts(const std::string& name, const Names& experts, int64_t matrices) {
  if (matrices == 1) return name;
  return absl::StrCat(name, " (expert", experts.size() > 1 ? "s " : " ", NameList(experts), ")");
}

// Only ratios within a row matter, so a count says no more than whether the row has any data.
void FillGaps(const TensorInfo& tensor, Imatrix::Entry& entry, Findings& findings) {
  const int64_t columns = tensor.columns();
  const int64_t matrices = std::ssize(entry.sums) / columns;
  Names unseen, blank;
  int64_t zeros = 0;
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    const std::span<float> row = std::span(entry.sums).subspan(matrix * columns, columns);
    const float count = entry.CountAt(matrix * columns);
    const int64_t row_zeros = std::count(row.begin(), row.end(), 0);
    // The legacy form has no count for each expert, and writes importances of 1 for an unseen one.
    const bool filler =
        std::ssize(entry.counts) < matrices && std::count(row.begin(), row.end(), count) == columns;
    if (count == 0 || filler || row_zeros == columns) {
      (count == 0 || filler ? unseen : blank).push_back(absl::StrCat(matrix));
      std::fill(row.begin(), row.end(), 1);
    } else {
      zeros += row_zeros;
    }
  }
  if (!unseen.empty()) findings.unseen.push_back(WithExperts(tensor.name, unseen, matrices));
  if (!blank.empty()) findings.blank.push_back(WithExperts(tensor.name, blank, matrices));
  if (zeros > 0) findings.zeros.push_back(absl::StrCat(tensor.name, " (", zeros, ")"));
}

std::vector<float> TakeImportances(const TensorInfo& tensor, bool has_stand_in,
                                   ChosenImatrix& chosen, Findings& findings) {
  const Roles roles = RolesOf(tensor, false);
  const auto found = chosen.imatrix.entries.find(tensor.name);
  if (found == chosen.imatrix.entries.end()) {
    // llama-imatrix never collects the embedding, and the output only on request.
    if ((roles & (role::kEmbedding | role::kOutput)) == 0 &&
        !chosen.dropped.contains(tensor.name)) {
      (has_stand_in ? findings.stood_in : findings.missing).push_back(tensor.name);
    }
    return {};
  }
  Imatrix::Entry& entry = found->second;
  const int64_t needed = tensor.columns() * MatrixCount(tensor);
  // ds4 lets one row serve all the experts.
  if (std::ssize(entry.sums) != needed && std::ssize(entry.sums) != tensor.columns()) {
    // Old files have such an entry for the embedding.
    if ((roles & role::kEmbedding) != 0) return {};
    findings.wrong_length.push_back(
        absl::StrCat(tensor.name, " (", entry.sums.size(), " values, not ", needed, ")"));
    return {};
  }
  FillGaps(tensor, entry, findings);
  return std::move(entry.sums);
}

absl::Status ErrorOf(const Findings& findings) {
  Names lines;
  if (!findings.not_finite.empty()) {
    lines.push_back(
        absl::StrCat("the imatrix holds NaN, infinite or negative values for ",
                     NameList(findings.not_finite, kMostNamesInError),
                     "; make it again, or leave those entries out with --exclude-weights"));
  }
  if (!findings.wrong_length.empty()) {
    lines.push_back(absl::StrCat("the imatrix was made for another model: it does not fit ",
                                 NameList(findings.wrong_length, kMostNamesInError)));
  }
  return lines.empty() ? absl::OkStatus() : InvalidInput("%s", absl::StrJoin(lines, "\n"));
}

Names WarningsOf(const Findings& findings) {
  Names warnings;
  const auto add = [&](const Names& names, const char* fault, const char* outcome) {
    if (names.empty()) return;
    warnings.push_back(absl::StrCat("the imatrix ", fault, " ", NameList(names), "; ", outcome));
  };
  constexpr char kEqual[] = "all their columns count the same";
  add(findings.missing, "lacks", kEqual);
  add(findings.stood_in, "lacks", "their own weights stand in");
  add(findings.unseen, "never saw", kEqual);
  add(findings.blank, "holds only zeros for", kEqual);
  add(findings.zeros, "holds zeros for some columns of", "those get the least importance");
  add(findings.alien, "has entries that the model lacks:", "it may be another model's");
  return warnings;
}

}  // namespace

absl::StatusOr<ChosenImatrix> ChooseEntries(Imatrix imatrix, const Names& include,
                                            const Names& exclude) {
  std::set<std::string> unused(include.begin(), include.end());
  unused.insert(exclude.begin(), exclude.end());
  const auto matches = [&](const std::string& name, const Names& parts) {
    bool any = false;
    for (const std::string& part : parts) {
      if (!absl::StrContains(name, part)) continue;
      unused.erase(part);
      any = true;
    }
    return any;
  };
  ChosenImatrix chosen = {std::move(imatrix)};
  for (const auto& [name, entry] : chosen.imatrix.entries) {
    if (matches(name, exclude) || (!include.empty() && !matches(name, include))) {
      chosen.dropped.insert(name);
    }
  }
  if (!unused.empty()) {
    return InvalidInput("no entry of the imatrix has '%s' in its name", *unused.begin());
  }
  for (const std::string& name : chosen.dropped) chosen.imatrix.entries.erase(name);
  if (chosen.imatrix.entries.empty()) return InvalidInput("every entry of the imatrix is excluded");
  return chosen;
}

void DescribeImatrix(const Imatrix& imatrix, Metadata& metadata) {
  const std::string prefix = "quantize.imatrix.";
  for (const char* key : {"file", "dataset", "entries_count", "chunks_count"}) {
    metadata.Remove(prefix + key);
  }
  if (!imatrix.datasets.empty()) {
    const std::string& path = imatrix.datasets.front();
    metadata.Set(prefix + "dataset", path.substr(path.find_last_of("/\\") + 1));
  }
  metadata.Set(prefix + "entries_count", static_cast<uint32_t>(imatrix.entries.size()));
  if (imatrix.chunk_count > 0) {
    metadata.Set(prefix + "chunks_count", static_cast<uint32_t>(imatrix.chunk_count));
  }
}

absl::StatusOr<Names> ApplyImatrix(ChosenImatrix chosen, const ModelSource& source, Plan& plan) {
  const ScopedDefaultFloatMode float_mode;
  ASSAY_RETURN_IF_ERROR(JoinExpertEntries(source.tensors(), chosen.imatrix));
  Findings findings;
  std::set<absl::string_view> in_model;
  for (const TensorInfo& tensor : source.tensors()) in_model.insert(tensor.name);
  for (const auto& [name, entry] : chosen.imatrix.entries) {
    if (!IsSound(entry)) findings.not_finite.push_back(name);
    if (!in_model.contains(name)) findings.alien.push_back(name);
  }
  if (findings.alien.size() == chosen.imatrix.entries.size()) {
    return InvalidInput("the imatrix was made for another model: this one has none of %s",
                        NameList(findings.alien));
  }
  for (PlannedTensor& tensor : plan.tensors) {
    if (!IsSearched(source, tensor)) continue;
    tensor.importances = TakeImportances(source.tensors()[tensor.source],
                                         tensor.importances_from_weights, chosen, findings);
  }
  ASSAY_RETURN_IF_ERROR(ErrorOf(findings));
  return WarningsOf(findings);
}

}  // namespace assay
