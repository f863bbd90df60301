#include "verify/setups.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "kernels/simd/targets.h"
#include "verify/locating.h"

namespace assay {
namespace {

using Names = std::vector<std::string>;

Names Items(absl::string_view list) {
  Names items = absl::StrSplit(list, ',');
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

// The largest comes first, because the experts leave room for the first context.
absl::StatusOr<std::vector<int>> ParseBatches(const std::string& list, int usual) {
  if (list.empty()) return std::vector{usual};
  std::set<int, std::greater<>> batches;
  for (const std::string& item : Items(list)) {
    int batch = 0;
    if (!absl::SimpleAtoi(item, &batch) || batch < 1 || batch > Context::kMaxBatch) {
      return InvalidInput("--batch: \"%s\" is not a whole number from 1 to %d", item,
                          Context::kMaxBatch);
    }
    batches.insert(batch);
  }
  return std::vector(batches.begin(), batches.end());
}

std::vector<SessionOptions> Combinations(SessionOptions options, const Names& placements) {
  std::vector<Names> owners;
  for (const std::string& placement : placements) {
    owners.push_back(absl::EqualsIgnoreCase(placement, "auto") ? Names() : Items(placement));
  }
  if (owners.empty()) owners = {options.expert_owners};
  const SessionOptions lists = options;
  std::vector<SessionOptions> all;
  for (const std::string& device : Items(lists.device)) {
    for (const std::string& simd : Items(lists.simd)) {
      for (const Names& placement : owners) {
        options.device = device;
        options.simd = simd;
        options.expert_owners = placement;
        options.expert_rates = placement.empty() && !placements.empty() ? "" : lists.expert_rates;
        all.push_back(options);
      }
    }
  }
  return all;
}

// Finds a missing device before any work, and drops what would run the same code twice, as a GPU
// does under two instruction sets.
absl::StatusOr<std::vector<SessionOptions>> Distinct(const std::vector<SessionOptions>& all) {
  if (all.size() == 1) return all;  // Its device then starts while the tensors are hashed.
  std::vector<SessionOptions> distinct;
  std::set<Names> seen;
  for (const SessionOptions& options : all) {
    ASSAY_RETURN_IF_ERROR(ChooseSimdTarget(options.simd));
    ASSAY_ASSIGN_OR_RETURN(const Device device, OpenDevice(options.device));
    ASSAY_ASSIGN_OR_RETURN(const auto owners,
                           ParseOwners(options.expert_owners, options.expert_rates));
    Names key = options.expert_owners;
    key.push_back(device.name);
    for (const ExpertOwner& owner : owners) key.push_back(owner.device.name);
    if (seen.insert(key).second) distinct.push_back(options);
  }
  return distinct;
}

bool Failed(const CheckResult& result) { return !result.problems.empty(); }

}  // namespace

std::string SetupReport::name() const {
  return absl::StrCat(device, placement.empty() ? "" : ", experts on ", placement, ", batch ",
                      batch);
}

int SetupReport::failures() const { return static_cast<int>(std::ranges::count_if(cases, Failed)); }

RunReport::Cause RunReport::cause() const {
  if (!identity.empty() && Failed(identity.front())) return Cause::kModel;
  if (std::ranges::any_of(setups, &SetupReport::failures)) return Cause::kBuild;
  if (std::ranges::any_of(identity, Failed)) return Cause::kTokenizer;
  if (!error.ok()) return Cause::kError;
  return score.passed() ? Cause::kNone : Cause::kScore;
}

GoldenRun::GoldenRun(const SessionOptions& options, const SetupLists& lists, const Golden& golden)
    : golden_(golden), lists_(lists) {
  report_.error = RunAll(AsRecorded(options, golden), lists);
  // Only then are the recorded replies this model's own.
  if (report_.cause() == RunReport::Cause::kNone) {
    report_.score = ScoreReplies(golden.cases, golden.min_score);
  }
}

absl::Status GoldenRun::RunAll(const SessionOptions& options, const SetupLists& lists) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<int> batches,
                         ParseBatches(lists.batches, options.batch));
  ASSAY_ASSIGN_OR_RETURN(const auto sessions, Distinct(Combinations(options, lists.placements)));
  for (const SessionOptions& each : sessions) {
    ASSAY_RETURN_IF_ERROR(RunSession(each, batches));
    if (report_.cause() == RunReport::Cause::kModel) break;
  }
  return absl::OkStatus();
}

absl::Status GoldenRun::RunSession(SessionOptions options, const std::vector<int>& batches) {
  options.prepare_golden = report_.identity.empty();
  session_.reset();
  ASSAY_ASSIGN_OR_RETURN(session_, Session::Open(options));
  options.note("device: " + session_->device().name);
  bool locates = !lists_.no_locate;
  for (const int batch : batches) {
    session_->set_batch(batch);
    ASSAY_ASSIGN_OR_RETURN(
        std::vector<CheckResult> results,
        (report_.identity.empty() ? CheckGolden : CheckCases)(*session_, golden_));
    SetupReport& setup = report_.setups.emplace_back(
        SetupReport{session_->device().name, absl::StrJoin(options.expert_owners, ","), batch,
                    session_->owners()});
    for (CheckResult& result : results) {
      const bool is_case = result.subject == CheckResult::Subject::kCase;
      (is_case ? setup.cases : report_.identity).push_back(std::move(result));
    }
    if (report_.cause() == RunReport::Cause::kModel) return absl::OkStatus();
    // Once is enough for a device, and a replay can take minutes.
    if (locates) locates = !LocateFailure(*session_, golden_, lists_.trace, setup.cases);
  }
  if (session_->is_split()) {
    for (const OwnerReport& owner : session_->owners()) options.note(DescribeShare(owner));
  }
  return absl::OkStatus();
}

}  // namespace assay
