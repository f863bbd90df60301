#include "runtime/tokenizer/pre_tokenizers.h"

#include <algorithm>

namespace assay {
namespace {

// The cased letters, as the vocabulary of DeepSeek LLM lists them.
constexpr char kCasedLetters[] =
    "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af"
    "\u0370-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1"
    "\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd"
    "\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d"
    "\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4"
    "\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec"
    "\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128"
    "\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b"
    "\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787"
    "\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a"
    "\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2"
    "\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943";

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
  const std::string hangul_or_han = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+";
  const std::string bloom = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+";

  return {
      {.names = {"gpt-2", "phi-2", "mpt", "olmo", "jais", "gigachat", "exaone4", "trillion",
                 "granite-docling", "mellum", "modern-bert"},
       .patterns = {kGpt2Pattern}},
      {.names = {"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"},
       .patterns = {R"(\p{N})", kGpt2Pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "lfm2"},
       .patterns = {llama3},
       .ignore_merges = true,
       .add_bos = true},
      {.names = {"smaug-bpe", "dbrx", "chatglm-bpe"}, .patterns = {llama3}},
      {.names = {"glm4"}, .patterns = {llama3}, .ignore_merges = true},
      {.names = {"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "hunyuan", "grok-2",
                 "solar-open"},
       .patterns = {contractions + "|" + lead + R"(\p{L}+|\p{N}|)" + symbols + spaces}},
      {.names = {"qwen35"},
       .patterns = {contractions + "|" + lead +
                    R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|)" + spaces}},
      {.names = {"tekken", "pixtral"},
       .patterns = {lower_word + "|" + upper_word + R"(|\p{N}|)" + symbols_or_slashes + spaces},
       .ignore_merges = true,
       .add_bos = true},
      {.names = {"gpt-4o", "llama4", "minimax-m2"},
       .patterns = {lower_word + contractions + "?|" + upper_word + contractions +
                    R"(?|\p{N}{1,3}|)" + symbols_or_slashes + spaces}},
      {.names = {"deepseek-coder"},
       .patterns = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", hangul_or_han, R"(\p{N})"}},
      {.names = {"deepseek-llm"},
       .patterns = {R"([\r\n])", std::string(R"(\s?[)") + kCasedLetters + "]+",
                    "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+", R"(\s+$)",
                    hangul_or_han, R"(\p{N}+)"}},
      {.names = {"deepseek-v3", "hunyuan-dense", "joyai-llm"},
       .patterns = {R"(\p{N}{1,3})", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
                    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|)"
                    R"([^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|)" +
                        spaces}},
      {.names = {"seed-coder"},
       .patterns = {contractions + "|" + lead + R"(\p{L}+|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+|)" +
                    spaces}},
      {.names = {"bailingmoe", "bailingmoe2", "llada-moe"},
       .patterns = {R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}|)"
                    R"( ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+)"}},
      {.names = {"bloom", "poro-chat", "gpt3-finnish"}, .patterns = {bloom}},
      {.names = {"viking"}, .patterns = {bloom, R"(\p{N})"}},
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
