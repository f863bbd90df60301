#include "gguf/layer_range.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {
namespace {

absl::StatusOr<LayerRange> ParseRange(absl::string_view text) {
  LayerRange range;
  if (absl::SimpleAtoi(text, &range.first)) return LayerRange{range.first, range.first};
  const bool dotted = absl::StrContains(text, "..");
  const std::vector<std::string> ends = absl::StrSplit(text, dotted ? ".." : "-");
  range = {};
  const auto parse = [&](const std::string& end, int64_t* value) {
    return (dotted && end.empty()) || absl::SimpleAtoi(end, value);
  };
  if (ends.size() == 2 && parse(ends[0], &range.first) && parse(ends[1], &range.last)) return range;
  return InvalidInput(R"('%s' is not a range of layers, such as "0..3" or "-4..")", text);
}

int64_t FromStart(int64_t layer, int64_t layers) { return layer < 0 ? layer + layers : layer; }

}  // namespace

absl::StatusOr<std::vector<LayerRange>> ParseLayerRanges(absl::string_view text) {
  std::vector<LayerRange> ranges;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    ASSAY_ASSIGN_OR_RETURN(ranges.emplace_back(), ParseRange(absl::StripAsciiWhitespace(part)));
  }
  return ranges;
}

absl::Status CheckLayerRanges(std::span<const LayerRange> ranges, int64_t layers) {
  for (const LayerRange& range : ranges) {
    for (const int64_t end : {range.first, range.last}) {
      if (end < -layers || end >= layers) {
        return InvalidInput("names layer %d, but the model has %d", end, layers);
      }
    }
    if (FromStart(range.first, layers) > FromStart(range.last, layers)) {
      return InvalidInput("has layers %d..%d backwards", range.first, range.last);
    }
  }
  return absl::OkStatus();
}

bool InLayerRanges(std::span<const LayerRange> ranges, int64_t layers, std::optional<int> layer) {
  return ranges.empty() || std::any_of(ranges.begin(), ranges.end(), [&](const LayerRange& range) {
           return layer && FromStart(range.first, layers) <= *layer &&
                  *layer <= FromStart(range.last, layers);
         });
}

}  // namespace assay
