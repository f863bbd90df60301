#include "quantize/tuning_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace assay {
namespace {

using calibrate::CalibrationOptions;

// In the order of the enum.
constexpr absl::string_view kCompensations[] = {"diagonal", "feedback", "inputs", "full"};

absl::StatusOr<std::vector<TensorType>> ParseTypes(const std::vector<std::string>& lists) {
  std::vector<TensorType> types;
  for (const std::string& list : lists) {
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      ASSAY_ASSIGN_OR_RETURN(const auto type, ParseRuleType(absl::StripAsciiWhitespace(name)));
      if (!type)
        return InvalidInput("COPY is no type to choose: pin such a tensor with --tensor-type");
      if (std::ranges::count(types, *type) == 0) types.push_back(*type);
    }
  }
  std::ranges::sort(types);
  return types;
}

}  // namespace

void TuningFlags::AddTo(Command& tool) {
  const Option size = tool.Add("--target-size", &target_size,
                               "Choose the types for a file of at most this size, such as 24G")
                          .ValueName("SIZE");
  tool.Add("--target-bpw", &target_bits, "Choose the types for at most so many bits per weight",
           0.001, 64)
      .ValueName("N")
      .Excludes(size);
  tool.Add("--types", &types, "Choose among these, such as Q2_K,Q4_K or 105,106").ValueName("LIST");
  std::vector<std::string> engines;
  for (const Engine known : kEngines) engines.emplace_back(EngineName(known));
  tool.AddChoice("--engine", &engine, engines, "Choose among what this engine runs");
  tool.Add("--save-recipe", &saved_recipe, "Where the choice is saved (default: beside OUT)")
      .ValueName("FILE.toml");
  tool.AddFlag("--calibrate", &calibrate, "Run the model to measure and make up for errors");
  tool.Add("--calibration-text", &calibration.text,
           "Calibrate on this text, and not the model's own")
      .ValueName("FILE");
  tool.Add("--calibration-tokens", &calibration.tokens, "The most tokens to calibrate on",
           CalibrationOptions::kLeastLength, CalibrationOptions::kMaxTokens);
  tool.Add("--calibration-context", &calibration.length, "The length of each sequence",
           CalibrationOptions::kLeastLength, CalibrationOptions::kMaxLength);
  tool.AddChoice("--compensation", &compensation,
                 {std::begin(kCompensations), std::end(kCompensations)},
                 "How much of the method to use");
}

absl::StatusOr<std::optional<Target>> TuningFlags::ToTarget() const {
  if (!has_target()) {
    if (types.empty() && engine.empty() && !saved_recipe) return std::nullopt;
    return InvalidInput("--types, --engine and --save-recipe need --target-size or --target-bpw");
  }
  Target target;
  if (target_size) {
    const absl::StatusOr<int64_t> bytes = ParseSize(*target_size);
    ASSAY_RETURN_IF_ERROR(WithContext(bytes.status(), "--target-size"));
    target.file_bytes = *bytes;
  } else {
    target.bits_per_weight = target_bits;
  }
  const auto listed = ParseTypes(types);
  ASSAY_RETURN_IF_ERROR(WithContext(listed.status(), "--types"));
  target.limits.types = *listed;
  for (const Engine known : kEngines) {
    if (engine == EngineName(known)) target.limits.engine = known;
  }
  return target;
}

absl::StatusOr<std::optional<CalibrationOptions>> TuningFlags::ToCalibration() const {
  CalibrationOptions options = calibration;
  options.compensation = static_cast<calibrate::Compensation>(
      std::ranges::find(kCompensations, compensation) - kCompensations);
  if (calibrates()) return options;
  if (options == CalibrationOptions()) return std::nullopt;
  return InvalidInput(
      "--calibration-tokens, --calibration-context and --compensation need --calibrate");
}

}  // namespace assay
