#include "inspect/codebooks.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "gguf/mix_table_format.h"
#include "kernels/half.h"

namespace assay {
namespace {

using Mode = MixCodebooks::Mode;

int64_t CountAdaptive(const TensorInfo& tensor) {
  return std::ranges::count(tensor.codebooks, Mode::kAdaptive, &MixCodebooks::mode);
}

Cell MeanLevelsCell(const TensorInfo& tensor, int book) {
  const auto count = static_cast<double>(CountAdaptive(tensor));
  if (count == 0) return {};
  std::vector<double> mean(MixLevelCount(tensor.type));
  for (const MixCodebooks& expert : tensor.codebooks) {
    if (expert.mode != Mode::kAdaptive) continue;
    const std::vector<double> levels = LevelsOf(tensor.type, expert, book);
    for (size_t code = 0; code < mean.size(); ++code) mean[code] += levels[code] / count;
  }
  return LevelsCell(mean);
}

}  // namespace

const char* ModeName(const MixCodebooks& codebooks) {
  return codebooks.mode == Mode::kAdaptive ? "adaptive" : "fixed";
}

std::vector<double> LevelsOf(TensorType type, const MixCodebooks& codebooks, int book) {
  std::vector<double> levels(MixLevelCount(type));
  std::transform(codebooks.levels[book], codebooks.levels[book] + levels.size(), levels.begin(),
                 BrainToFloat);
  return levels;
}

Cell LevelsCell(const std::vector<double>& levels) {
  const auto format = [](std::string* out, double level) {
    absl::StrAppendFormat(out, "%.4g", level);
  };
  return {absl::StrJoin(levels, " ", format), levels};
}

std::string DescribeModes(const TensorInfo& tensor) {
  if (!IsMix(tensor.type)) return "";
  if (tensor.codebooks.empty()) return "missing";
  const int64_t adaptive = CountAdaptive(tensor);
  const int64_t fixed = std::ssize(tensor.codebooks) - adaptive;
  if (adaptive == 0) return absl::StrCat(fixed, " fixed");
  return absl::StrCat(adaptive, " adaptive", fixed == 0 ? "" : absl::StrCat(", ", fixed, " fixed"));
}

std::string DescribeTables(const GgufIndex& model) {
  const std::string architecture = MixScope::Of(model.metadata()).architecture;
  int64_t tensors = 0;
  int64_t missing = 0;
  bool ours_alone = false;
  for (const TensorInfo& tensor : model.tensors()) {
    if (!IsMix(tensor.type)) continue;
    ++tensors;
    missing += tensor.codebooks.empty() ? 1 : 0;
    ours_alone |= architecture != kLuceboxArchitecture && CheckMixTensor(architecture, tensor).ok();
  }
  if (tensors == 0) return "";
  if (missing > 0) {
    return absl::StrFormat("missing for %d of %d tensors; `gguf-inspect check` says why", missing,
                           tensors);
  }
  std::vector<std::string> loose;
  for (const std::string& path : model.loose_tables()) {
    loose.push_back(path.substr(path.rfind('/') + 1));
  }
  return absl::StrCat(loose.empty() ? "embedded" : "need " + absl::StrJoin(loose, ", "),
                      ours_alone ? "; only Assay reads them in this architecture" : "");
}

Table TensorCodebooks(const GgufIndex& model) {
  Table table = {"tensors",
                 {{"Tensor", "name"},
                  {"", "type"},
                  {"Adaptive", "adaptive"},
                  {"Fixed", "fixed"},
                  {"Mean of codebook 0", "mean_codebook_0"},
                  {"Mean of codebook 1", "mean_codebook_1"}}};
  for (const TensorInfo& tensor : model.tensors()) {
    if (!IsMix(tensor.type)) continue;
    const int64_t adaptive = CountAdaptive(tensor);
    const auto count = [&](int64_t experts) {
      return tensor.codebooks.empty() ? Cell() : IntegerCell(experts);
    };
    table.rows.push_back({TextCell(tensor.name), TextCell(TypeName(tensor.type)), count(adaptive),
                          count(std::ssize(tensor.codebooks) - adaptive), MeanLevelsCell(tensor, 0),
                          MeanLevelsCell(tensor, 1)});
  }
  if (table.rows.empty()) table.note = "No tensor has type 105 or 106.";
  return table;
}

absl::StatusOr<Table> ExpertCodebooks(const GgufIndex& model, std::span<const size_t> tensors) {
  Table table = {"experts",
                 {{"Tensor", "name"},
                  {"Expert", "expert"},
                  {"Mode", "mode"},
                  {"Codebook 0", "codebook_0"},
                  {"Codebook 1", "codebook_1"}}};
  for (const size_t index : tensors) {
    ASSAY_RETURN_IF_ERROR(model.TableFault(index));
    const TensorInfo& tensor = model.tensors()[index];
    for (int64_t i = 0; i < std::ssize(tensor.codebooks); ++i) {
      const MixCodebooks& expert = tensor.codebooks[i];
      table.rows.push_back({TextCell(tensor.name), IntegerCell(i), TextCell(ModeName(expert)),
                            LevelsCell(LevelsOf(tensor.type, expert, 0)),
                            LevelsCell(LevelsOf(tensor.type, expert, 1))});
    }
  }
  if (table.rows.empty()) return InvalidInput("no such tensor has type 105 or 106");
  return table;
}

}  // namespace assay
