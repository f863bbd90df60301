// gguf-quantize's positional arguments after IN: [OUT] [PRESET [THREADS]], as in llama-quantize.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "quantize/presets.h"

namespace assay {

struct Arguments {
  std::string output;  // Empty if none was given.
  const Preset* preset = nullptr;
  std::string preset_name;  // As llama-quantize would put it in a file's name.
  std::optional<int> threads;
};

absl::StatusOr<Arguments> ParseArguments(std::vector<std::string> words);

// ggml-model-LABEL.gguf: beside a GGUF input, or in the current folder for a checkpoint.
std::string DefaultOutput(const std::string& input, const std::string& label);

}  // namespace assay
