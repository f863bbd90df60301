// What each operation of a model gave at each position of a sequence.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace assay::locate {

struct StepName {
  static constexpr int kNoLayer = -1;

  int layer = kNoLayer;
  std::string operation;  // A method of Backend and what it works on: "Project attn_q (Q4_K)".

  auto operator<=>(const StepName&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One operation of the forward pass. Its hashes depend on neither the device, the batches nor the
// owners of experts.
struct Step {
  StepName name;
  std::vector<uint32_t> hashes;  // By position.
  std::vector<int32_t> experts;  // By position, if the step is the work of a routed expert.
};

class OpTrace {
 public:
  // In the order in which they run.
  const std::vector<Step>& steps() const { return steps_; }

  const Step* Find(const StepName& name) const;

  // Appends the step if it is new. The reference lasts until the next call.
  Step& operator[](const StepName& name);

  // Forgets everything from `position` onwards.
  void Truncate(int position);

  // By position, as a golden has them. A file does not keep these.
  std::vector<uint64_t> logits;
  std::vector<int32_t> likeliest;

 private:
  std::vector<Step> steps_;
  std::map<StepName, size_t> indices_;
};

struct Difference {
  int position = 0;
  StepName step;
  std::optional<int> expert;

  bool operator==(const Difference&) const = default;
};

// The lowest position at which a step of both traces differs, and there the earliest such step. All
// that this step could read is equal in both, as far as they have it.
std::optional<Difference> FirstDifference(const OpTrace& found, const OpTrace& expected);

}  // namespace assay::locate
