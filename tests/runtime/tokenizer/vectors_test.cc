// llama.cpp's tokenizer tests.
#include <gtest/gtest.h>
#include <zstd.h>

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gguf/reader.h"
#include "runtime/tokenizer/tokenizer.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

std::string Unpack(const std::string& vocabulary, const std::string& extension) {
  const std::string packed =
      Contents(SharedPath("vectors/tokenizers/ggml-vocab-" + vocabulary + extension + ".zst"));
  std::string bytes(size_t{8} << 20, '\0');
  const size_t size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  EXPECT_FALSE(ZSTD_isError(size)) << ZSTD_getErrorName(size);
  return bytes.substr(0, size);
}

using TokenizerVectors = testing::TestWithParam<std::string>;

TEST_P(TokenizerVectors, GiveTheExpectedIdsAndDecodeAgain) {
  SKIP_WITHOUT_SHARED("vectors/tokenizers");
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const auto file,
                       GgufReader::Open(dir.Write("vocabulary.gguf", Unpack(GetParam(), ".gguf"))));
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(file->metadata()));
  std::vector<std::string> texts =
      absl::StrSplit(Unpack(GetParam(), ".gguf.inp"), "\n__ggml_vocab_test__\n");
  texts.pop_back();
  const std::vector<std::string> lines = absl::StrSplit(Unpack(GetParam(), ".gguf.out"), '\n');
  ASSERT_EQ(texts.size(), 46);
  ASSERT_GE(lines.size(), 46);
  for (size_t i = 0; i < texts.size(); ++i) {
    ASSERT_OK_AND_ASSIGN(const auto ids, tokenizer.Encode(texts[i], {false, false}));
    EXPECT_EQ(absl::StrJoin(ids, " "), absl::StripAsciiWhitespace(lines[i])) << texts[i];
    EXPECT_EQ(tokenizer.Decode(ids), texts[i]);
  }
}

INSTANTIATE_TEST_SUITE_P(All, TokenizerVectors,
                         testing::Values("gpt-2", "llama-spm", "deepseek-coder"));

}  // namespace
}  // namespace assay
