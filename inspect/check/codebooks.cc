// Checks of the tables of types 105 and 106.

#include "inspect/codebooks.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "gguf/mix_table_format.h"
#include "inspect/check/check.h"

namespace assay {
namespace {

void CheckLevels(const TensorInfo& tensor, Findings& findings) {
  for (size_t i = 0; i < tensor.codebooks.size(); ++i) {
    const MixCodebooks& expert = tensor.codebooks[i];
    for (int book = 0; book < 2; ++book) {
      const std::vector<double> levels = LevelsOf(tensor.type, expert, book);
      if (std::ranges::all_of(levels, [](double level) { return std::isfinite(level); })) continue;
      const std::string message = absl::StrFormat(
          "codebook %d of expert %d of %s has a level that is not finite", book, i, tensor.name);
      expert.mode == MixCodebooks::Mode::kAdaptive
          ? findings.Fault("non-finite", "%s", message)
          : findings.Warn("non-finite", "%s, though its mode ignores it", message);
    }
  }
}

}  // namespace

void CheckCodebooks(const GgufIndex& model, Findings& findings) {
  const std::string architecture = MixScope::Of(model.metadata()).architecture;
  // Other programs put tables in the first part alone.
  const bool later_part = model.metadata().GetInt("split.no").value_or(0) > 0;
  std::set<std::string> reported;  // A damaged table fails each of its tensors alike.
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const TensorInfo& tensor = model.tensors()[i];
    if (!IsMix(tensor.type)) continue;
    absl::Status status = model.TableFault(i);
    if (status.ok()) status = CheckStoredMixTensor(architecture, tensor);
    if (!status.ok() && reported.emplace(status.message()).second) {
      later_part&& architecture.empty() ? findings.Warn("unchecked", "%s", status.message())
                                        : findings.Fault("table", "%s", status.message());
    }
    CheckLevels(tensor, findings);
  }
}

}  // namespace assay
