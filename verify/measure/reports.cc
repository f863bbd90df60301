#include "verify/measure/reports.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/text.h"

namespace assay::measure {
namespace {

using Line = std::vector<std::string>;

// Six decimals, or as many as show three digits of a smaller value.
std::string Number(double value, double scale) {
  if (std::abs(scale) >= 1e9) return absl::StrFormat("%.4g", value);
  int decimals = 6;
  for (double least = 1e-4; scale != 0 && std::abs(scale) < least && decimals < 12; least /= 10) {
    ++decimals;
  }
  return absl::StrFormat("%.*f", decimals, value);
}

Line Plain(const char* label, Estimate estimate) {
  return {label, Number(estimate.value, estimate.value),
          "+/- " + Number(estimate.error, estimate.value)};
}

Line Percent(const char* label, Estimate estimate) {
  return {label, absl::StrFormat("%.3f%%", 100 * estimate.value),
          absl::StrFormat("+/- %.3f%%", 100 * estimate.error)};
}

Json ToJson(Estimate estimate) { return {{"value", estimate.value}, {"error", estimate.error}}; }

Json ToJson(const RunFacts& run) {
  return {{"device", run.device}, {"chunks", run.chunks}, {"ctx_size", run.length}};
}

std::string Describe(const RunFacts& run) {
  return absl::StrFormat("%d chunk%s of %d tokens", run.chunks, run.chunks == 1 ? "" : "s",
                         run.length);
}

std::string ExpertList(std::span<const int> experts) {
  constexpr size_t kMost = 8;
  if (experts.empty()) return "-";
  const std::string first = absl::StrJoin(experts.first(std::min(kMost, experts.size())), ",");
  return experts.size() > kMost ? absl::StrCat(first, " +", experts.size() - kMost, " more")
                                : first;
}

struct CoverageTotals {
  size_t experts = 0;
  size_t never = 0;
  size_t seldom = 0;
};

CoverageTotals Total(std::span<const LayerCoverage> layers) {
  CoverageTotals totals;
  for (const LayerCoverage& layer : layers) {
    totals.experts += layer.tokens.size();
    totals.never += layer.never.size();
    totals.seldom += layer.seldom.size();
  }
  return totals;
}

}  // namespace

std::string AsText(const KldReport& report) {
  std::vector<Line> lines = {Plain("Perplexity", report.figures.perplexity)};
  if (const std::optional<Comparison>& both = report.figures.comparison) {
    lines.insert(lines.end(),
                 {Plain("  of the reference", both->reference_perplexity),
                  Plain("  ratio", both->perplexity_ratio),
                  Plain("KL divergence, mean", both->mean_divergence),
                  Plain("  median", both->median),
                  Plain("  90%", both->p90),
                  Plain("  95%", both->p95),
                  Plain("  99%", both->p99),
                  Plain("  99.9%", both->p99_9),
                  {"  maximum", Number(both->max_divergence, both->max_divergence),
                   absl::StrCat("after token ", both->max_position)},
                  Percent("Top-1 agreement", both->top1_agreement),
                  Percent("Change in probability, mean", both->mean_probability_change),
                  Percent("  RMS", both->rms_probability_change)});
  }
  return absl::StrCat(Describe(report.run), ", ", report.figures.tokens, " of them scored\n",
                      FormatTable(lines, "lrl"));
}

std::string AsJson(const KldReport& report) {
  Json json = ToJson(report.run);
  json["scored_tokens"] = report.figures.tokens;
  json["perplexity"] = ToJson(report.figures.perplexity);
  if (const std::optional<Comparison>& both = report.figures.comparison) {
    json["reference_perplexity"] = ToJson(both->reference_perplexity);
    json["perplexity_ratio"] = ToJson(both->perplexity_ratio);
    json["kld"] = {{"mean", ToJson(both->mean_divergence)},
                   {"median", ToJson(both->median)},
                   {"p90", ToJson(both->p90)},
                   {"p95", ToJson(both->p95)},
                   {"p99", ToJson(both->p99)},
                   {"p99_9", ToJson(both->p99_9)},
                   {"max", {{"value", both->max_divergence}, {"position", both->max_position}}}};
    json["top1_agreement"] = ToJson(both->top1_agreement);
    json["probability_change"] = {{"mean", ToJson(both->mean_probability_change)},
                                  {"rms", ToJson(both->rms_probability_change)}};
  }
  json["passed"] = report.failures.empty();
  json["failures"] = report.failures;
  return FormatJson(json);
}

std::string AsText(const ImatrixReport& report) {
  std::string text =
      absl::StrFormat("%d matrices, from %s\n", report.entries, Describe(report.run));
  if (report.coverage.empty()) return text;
  std::vector<Line> lines = {
      {"Layer", "Experts", "Fewest tokens", "Median", "Most", "Never routed to", "Seldom"}};
  for (const LayerCoverage& layer : report.coverage) {
    std::vector<int64_t> tokens = layer.tokens;
    std::ranges::sort(tokens);
    lines.push_back({absl::StrCat(layer.layer), absl::StrCat(tokens.size()),
                     absl::StrCat(tokens.front()), absl::StrCat(tokens[tokens.size() / 2]),
                     absl::StrCat(tokens.back()), ExpertList(layer.never),
                     ExpertList(layer.seldom)});
  }
  const CoverageTotals totals = Total(report.coverage);
  absl::StrAppendFormat(
      &text, "%sOf %d experts, %d saw no token and %d more saw fewer than %d.%s\n",
      FormatTable(lines, "rrrrrll"), totals.experts, totals.never, totals.seldom, report.enough,
      totals.never + totals.seldom > 0 ? " A longer or more varied text helps." : "");
  return text;
}

std::string AsJson(const ImatrixReport& report) {
  Json json = ToJson(report.run);
  json["format"] = report.format;
  json["entries"] = report.entries;
  const CoverageTotals totals = Total(report.coverage);
  json["coverage"] = {{"experts", totals.experts},
                      {"never", totals.never},
                      {"seldom", totals.seldom},
                      {"seldom_below", report.enough},
                      {"layers", Json::array()}};
  for (const LayerCoverage& layer : report.coverage) {
    json["coverage"]["layers"].push_back({{"layer", layer.layer},
                                          {"never", layer.never},
                                          {"seldom", layer.seldom},
                                          {"tokens", layer.tokens}});
  }
  return FormatJson(json);
}

}  // namespace assay::measure
