#include "edit/donor.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "edit/value_text.h"

namespace assay {
namespace {

using Faults = std::vector<std::string>;

constexpr size_t kMaxListed = 20;
constexpr int64_t kMaxNormBytes = 1 << 22;
constexpr char kArchitecture[] = "general.architecture";

// Settings that give a weight its meaning. Others, such as the context length, are often edited.
constexpr const char* kSizeKeys[] = {".block_count", ".embedding_length", ".attention.head_count",
                                     ".attention.head_count_kv", ".expert_count"};

// A key that only one has proves nothing, and writers disagree on the widths of integers.
void CompareKey(const Metadata& base, const Metadata& donor, const std::string& key,
                Faults& faults) {
  const Value* ours = base.Find(key);
  const Value* theirs = donor.Find(key);
  if (ours == nullptr || theirs == nullptr || *ours == *theirs) return;
  if (base.GetInt(key).ok() && base.GetInt(key) == donor.GetInt(key)) return;
  if (base.GetInts(key).ok() && base.GetInts(key) == donor.GetInts(key)) return;
  const std::string in_base = DescribeValue(*ours);
  const std::string in_donor = DescribeValue(*theirs);
  faults.push_back(
      in_base == in_donor
          ? key + " differs"
          : absl::StrFormat("%s is %s in the base, but %s in the donor", key, in_base, in_donor));
}

// Writers disagree on trailing dimensions of 1, too.
std::vector<int64_t> TrimmedShape(const TensorInfo& tensor) {
  std::vector<int64_t> shape = tensor.shape;
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  return shape;
}

void CompareTensor(const GgufReader& base, const GgufReader& donor, const std::string& name,
                   Faults& faults) {
  const std::optional<size_t> ours = base.FindTensor(name);
  const std::optional<size_t> theirs = donor.FindTensor(name);
  if (!ours || !theirs) {
    const char* where = ours ? "the donor" : (theirs ? "the base" : "both");
    faults.push_back(absl::StrFormat("tensor %s is missing from %s", name, where));
  } else if (TrimmedShape(base.tensors()[*ours]) != TrimmedShape(donor.tensors()[*theirs])) {
    faults.push_back(absl::StrFormat("tensor %s is %s in the base, but %s in the donor", name,
                                     FormatShape(base.tensors()[*ours].shape),
                                     FormatShape(donor.tensors()[*theirs].shape)));
  }
}

}  // namespace

absl::Status CheckDonorFits(const GgufReader& base, const GgufReader& donor,
                            const std::set<std::string>& tensors) {
  ASSAY_ASSIGN_OR_RETURN(const std::string architecture,
                         base.metadata().GetString(kArchitecture, ""));
  Faults faults;
  CompareKey(base.metadata(), donor.metadata(), kArchitecture, faults);
  for (const char* suffix : kSizeKeys) {
    CompareKey(base.metadata(), donor.metadata(), architecture + suffix, faults);
  }
  CompareKey(base.metadata(), donor.metadata(), "tokenizer.ggml.tokens", faults);
  for (const std::string& name : tensors) CompareTensor(base, donor, name, faults);
  if (faults.empty()) return absl::OkStatus();
  if (const size_t count = faults.size(); count > kMaxListed) {
    faults.resize(kMaxListed);
    faults.push_back(absl::StrCat("and ", count - kMaxListed, " more"));
  }
  return InvalidInput("the donor does not fit:\n  %s", absl::StrJoin(faults, "\n  "));
}

absl::Status CheckSameModel(const GgufReader& base, const GgufReader& donor) {
  for (size_t ours = 0; ours < base.tensors().size(); ++ours) {
    const TensorInfo& norm = base.tensors()[ours];
    const std::optional<size_t> theirs = donor.FindTensor(norm.name);
    if (!absl::StrContains(norm.name, "norm") || !theirs || FindType(norm.type) == nullptr ||
        donor.tensors()[*theirs].type != norm.type || norm.bytes() > kMaxNormBytes) {
      continue;
    }
    ASSAY_ASSIGN_OR_RETURN(const auto in_base, base.TensorBytes(ours));
    ASSAY_ASSIGN_OR_RETURN(const auto in_donor, donor.TensorBytes(*theirs));
    if (!std::ranges::equal(in_base, in_donor)) {
      return InvalidInput(
          "the donor was made from other weights than the base: %s differs. To mix the two all "
          "the same, use --allow-other-model",
          norm.name);
    }
  }
  return absl::OkStatus();
}

}  // namespace assay
