#include "verify/locate/finding.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace assay::locate {
namespace {

std::string Place(const Location& location) {
  const auto& [position, step, expert] = location.difference;
  std::string text = absl::StrFormat("position %d (token %d), ", position, location.token);
  if (step.layer != StepName::kNoLayer) absl::StrAppend(&text, "layer ", step.layer, ", ");
  absl::StrAppend(&text, step.operation);
  if (expert) absl::StrAppend(&text, ", expert ", *expert);
  return text;
}

std::string Circumstances(const Location& location) {
  const auto [first, last] = location.batch;
  std::string text = first == last ? "the position ran alone"
                                   : absl::StrFormat("it ran in a batch of %d tokens, from %d",
                                                     last - first + 1, first);
  constexpr const char* kReferences[] = {
      "the trace", "the scalar back end", "the CPU back end, and confirmed by the scalar one",
      "the CPU back end alone, since this build's scalar one disagrees with it"};
  absl::StrAppend(&text, "; compared with ", kReferences[static_cast<int>(location.reference)]);
  if (location.scalar_from > 0) {
    absl::StrAppend(&text, " from position ", location.scalar_from,
                    ", and before it with the CPU's");
  }
  return text;
}

}  // namespace

const char* NameOf(Depth depth) {
  constexpr const char* kNames[] = {"operations", "attention", "logits"};
  return kNames[static_cast<int>(depth)];
}

const char* NameOf(Reference reference) {
  constexpr const char* kNames[] = {"trace", "scalar", "cpu+scalar", "cpu"};
  return kNames[static_cast<int>(reference)];
}

std::vector<std::string> Describe(const Finding& finding) {
  std::vector<std::string> lines;
  if (const std::optional<Location>& location = finding.location) {
    const bool is_exact = location->depth == Depth::kEveryOperation;
    lines = {(is_exact ? "first difference: " : "first difference seen: ") + Place(*location),
             Circumstances(*location)};
    if (!is_exact) {
      lines.push_back(absl::StrCat(
          "the fault vanishes when every operation is read back, so suspect fused or overlapping "
          "kernels ",
          location->depth == Depth::kAttention ? "between the attention before this and here"
                                               : "or the recorded graph, in any layer"));
    }
  }
  if (!finding.note.empty()) lines.push_back(finding.note);
  return lines;
}

}  // namespace assay::locate
