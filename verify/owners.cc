#include "verify/owners.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace assay {
namespace {

constexpr size_t kMaxOwners = 64;

absl::StatusOr<ExpertOwner> ParseOwner(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  ExpertOwner owner;
  if (parts.size() == 2) {
    const std::pair<std::string, std::string> ends =
        absl::StrSplit(parts[1], absl::MaxSplits('-', 1));
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.first, &first) || !absl::SimpleAtoi(ends.second, &last) ||
        last < first || last >= kMaxExperts) {
      return InvalidInput("--expert-owner %s: '%s' is not a range of experts, such as 0-127", text,
                          parts[1]);
    }
    owner.range = {first, last - first + 1};
  }
  ASSAY_ASSIGN_OR_RETURN(owner.device, OpenDevice(absl::StripAsciiWhitespace(parts[0])));
  return owner;
}

}  // namespace

absl::StatusOr<std::vector<ExpertOwner>> ParseOwners(const std::vector<std::string>& owners,
                                                     absl::string_view rates) {
  if (owners.size() > kMaxOwners) {
    return InvalidInput("experts may have up to %d owners, not %d", kMaxOwners, owners.size());
  }
  const std::vector<std::string> numbers = absl::StrSplit(rates, ',');
  if (!rates.empty() && numbers.size() != owners.size()) {
    return InvalidInput("--expert-rates needs a number for each --expert-owner: it has %d for %d",
                        numbers.size(), owners.size());
  }
  std::vector<ExpertOwner> parsed(owners.size());
  for (size_t i = 0; i < owners.size(); ++i) {
    ASSAY_ASSIGN_OR_RETURN(parsed[i], ParseOwner(owners[i]));
    if (rates.empty()) continue;
    double rate = 0;
    if (!absl::SimpleAtod(numbers[i], &rate) || !std::isnormal(rate) || rate < 0) {
      return InvalidInput("--expert-rates: '%s' is not a number above zero", numbers[i]);
    }
    parsed[i].rates = {rate, rate};
  }
  return parsed;
}

std::vector<OwnerReport> ReportOwners(const ExpertStore& store) {
  int64_t routes = 0;
  Rates slowest = {INFINITY, INFINITY};
  for (const Holding& holding : store.holdings()) {
    routes += holding.routes;
    const Rates rates = holding.owner.rates.value_or(slowest);
    slowest = {std::min(slowest.decode, rates.decode), std::min(slowest.prefill, rates.prefill)};
  }
  std::vector<OwnerReport> reports;
  for (const Holding& holding : store.holdings()) {
    const ExpertOwner& owner = holding.owner;
    OwnerReport& report = reports.emplace_back(OwnerReport{owner.device.name, holding.range()});
    report.bytes = static_cast<int64_t>(store.BytesPerExpert(*owner.backend)) * report.range.count;
    if (owner.rates) {
      report.rates = {owner.rates->decode / slowest.decode, owner.rates->prefill / slowest.prefill};
    }
    report.share = store.is_whole() ? 1
                                    : static_cast<double>(holding.routes) /
                                          static_cast<double>(std::max<int64_t>(routes, 1));
    report.slots = report.share * store.sizes().slots;
  }
  return reports;
}

std::string DescribeHolding(const OwnerReport& owner) {
  std::string text = absl::StrFormat("%s holds experts %d-%d", owner.device, owner.range.first,
                                     owner.range.end() - 1);
  if (owner.bytes > 0) absl::StrAppend(&text, " in ", FormatSize(owner.bytes));
  if (owner.rates) {
    absl::StrAppendFormat(&text, ", at a rate of %.1f in decode and %.1f in prefill",
                          owner.rates->decode, owner.rates->prefill);
  }
  return text;
}

std::string DescribeShare(const OwnerReport& owner) {
  return absl::StrFormat(
      "%s, with experts %d-%d, ran %.1f%% of the routes: %.2f per token and layer", owner.device,
      owner.range.first, owner.range.end() - 1, 100 * owner.share, owner.slots);
}

}  // namespace assay
