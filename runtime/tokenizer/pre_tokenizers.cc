#include "runtime/tokenizer/pre_tokenizers.h"

#include <algorithm>

namespace assay {
namespace {

std::vector<PreTokenizer> MakeTable() {
  const std::string contractions = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower_word = lead + upper + "*" + lower + "+";
  const std::string upper_word = lead + upper + "+" + lower + "*";
  const std::string spaces = R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
  const std::string symbols = R"( ?[^\s\p{L}\p{N}]+[\r\n]*|)";
  const std::string symbols_or_slashes = R"( ?[^\s\p{L}\p{N}]+[\r\n/]*|)";
  const std::string llama3 = contractions + "|" + lead + R"(\p{L}+|\p{N}{1,3}|)" + symbols + spaces;

  return {
      {.names = {"gpt-2", "phi-2", "mpt", "olmo", "jais", "gigachat"}, .patterns = {kGpt2Pattern}},
      {.names = {"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"},
       .patterns = {R"(\p{N})", kGpt2Pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3"},
       .patterns = {llama3},
       .ignore_merges = true,
       .add_bos = true},
      {.names = {"smaug-bpe", "dbrx"}, .patterns = {llama3}},
      {.names = {"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez"},
       .patterns = {contractions + "|" + lead + R"(\p{L}+|\p{N}|)" + symbols + spaces}},
      {.names = {"qwen35"},
       .patterns = {contractions + "|" + lead +
                    R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|)" + spaces}},
      {.names = {"tekken", "pixtral"},
       .patterns = {lower_word + "|" + upper_word + R"(|\p{N}|)" + symbols_or_slashes + spaces},
       .ignore_merges = true,
       .add_bos = true},
      {.names = {"gpt-4o", "llama4"},
       .patterns = {lower_word + contractions + "?|" + upper_word + contractions +
                    R"(?|\p{N}{1,3}|)" + symbols_or_slashes + spaces}},
      {.names = {"deepseek-coder"},
       .patterns = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)",
                    "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", R"(\p{N})"}},
      {.names = {"deepseek-v3"},
       .patterns = {R"(\p{N}{1,3})", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
                    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|)"
                    R"([^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|)" +
                        spaces}},
      {.names = {"falcon"}, .patterns = {R"([\p{P}$+<=>^~|`]+)", kGpt2Pattern, "[0-9][0-9][0-9]"}},
      {.names = {"default"},
       .patterns = {R"([\p{P}$+<=>^~|]+)", kGpt2Pattern, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
  };
}

}  // namespace

std::span<const PreTokenizer> PreTokenizers() {
  static const std::vector<PreTokenizer> table = MakeTable();
  return table;
}

const PreTokenizer* FindPreTokenizer(absl::string_view name) {
  for (const PreTokenizer& entry : PreTokenizers()) {
    if (std::find(entry.names.begin(), entry.names.end(), name) != entry.names.end()) return &entry;
  }
  return nullptr;
}

const PreTokenizer* IdentifyPreTokenizer(const std::vector<std::string>& patterns,
                                         bool ignore_merges) {
  for (const PreTokenizer& entry : PreTokenizers()) {
    if (entry.patterns == patterns && entry.ignore_merges == ignore_merges) return &entry;
  }
  return nullptr;
}

}  // namespace assay
