#include "quantize/arguments.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/thread_pool.h"

namespace assay {
namespace {

// A bare word, alone or before a number, is a preset: a misspelt one must not name a file.
bool StartsWithOutput(const std::vector<std::string>& words) {
  if (words.empty() || FindPreset(words[0]).ok()) return false;
  int number = 0;
  return words[0].find_first_of("./") != std::string::npos || words.size() > 2 ||
         (words.size() == 2 && !absl::SimpleAtoi(words[1], &number));
}

}  // namespace

absl::StatusOr<Arguments> ParseArguments(std::vector<std::string> words) {
  Arguments arguments;
  if (StartsWithOutput(words)) {
    arguments.output = words[0];
    words.erase(words.begin());
  }
  if (words.size() > 2) return InvalidInput("unexpected argument '%s'", words[2]);
  if (!words.empty()) {
    ASSAY_ASSIGN_OR_RETURN(arguments.preset, FindPreset(words[0]));
    const Preset& preset = *arguments.preset;
    const bool by_name = preset.alias == nullptr || absl::EqualsIgnoreCase(words[0], preset.name);
    arguments.preset_name = by_name ? preset.name : preset.alias;
  }
  if (words.size() == 2) {
    int threads = 0;
    if (!absl::SimpleAtoi(words[1], &threads) || threads > ThreadPool::kMaxThreads) {
      return InvalidInput("'%s' is not a number of threads up to %d; OUT comes before PRESET",
                          words[1], ThreadPool::kMaxThreads);
    }
    arguments.threads = std::max(threads, 0);
  }
  return arguments;
}

std::string DefaultOutput(const std::string& input, const std::string& label) {
  std::string name = absl::StrCat("ggml-model-", label, ".gguf");
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(input, ignored)) return name;
  return std::filesystem::path(input).replace_filename(name);
}

}  // namespace assay
