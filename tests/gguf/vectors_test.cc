// The container against files that were not written by us.

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gguf/reader.h"
#include "kernels/blocks/block_types.h"
#include "kernels/decode.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

// Without the header row.
std::vector<std::vector<std::string>> ReadTsv(const std::string& path) {
  std::vector<std::vector<std::string>> rows;
  for (const absl::string_view line : absl::StrSplit(Contents(path), '\n', absl::SkipEmpty())) {
    rows.push_back(absl::StrSplit(line, '\t'));
  }
  rows.erase(rows.begin());
  return rows;
}

std::string Sample(const std::string& name) { return SharedPath("vectors/gguf-files/" + name); }

TEST(GgufVectors, EveryFileIsReadOrRefusedForItsCause) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  for (const auto& row : ReadTsv(Sample("manifest.tsv"))) {
    SCOPED_TRACE(row[0]);
    const std::string path = Sample(row[0]);
    const std::string& expect = row[2];
    const auto whole = GgufReader::Open(path);
    const auto part = GgufReader::OpenPart(path);
    ASSERT_EQ(part.ok(), expect != "refuse") << part.status();
    ASSERT_EQ(whole.ok(), expect == "read" || expect == "refuse-data") << whole.status();
    if (expect == "read") {
      EXPECT_EQ(absl::StrCat((*part)->tensors().size()), row[3]);
      EXPECT_EQ(absl::StrCat((*part)->metadata().entries().size()), row[4]);
    } else if (!whole.ok()) {
      const std::string cause = absl::StrReplaceAll(whole.status().message(), {{path, ""}});
      EXPECT_THAT(absl::AsciiStrToLower(cause),
                  testing::ContainsRegex(absl::AsciiStrToLower(row[6])));
    }
  }
}

TEST(GgufVectors, OtherFormsOfOneModelRewriteToItsBytes) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  const TempDir dir;
  for (const std::string form :
       {"v3", "v2", "big-endian", "out-of-order", "trailing-padding", "split-00002-of-00003"}) {
    ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(Sample("ordinary/" + form + ".gguf")));
    ASSERT_OK(WriteGguf(*model, dir.Path(form)));
    EXPECT_EQ(Contents(dir.Path(form)), Contents(Sample("ordinary/v3.gguf"))) << form;
    EXPECT_TRUE(std::ranges::equal(model->TensorBytes(3).value(), ReadTensor(*model, 3))) << form;
  }
}

TEST(GgufVectors, UnusualContentSurvivesARewrite) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  const TempDir dir;
  for (const std::string name : {"custom-alignment", "every-kv-type", "nested-arrays", "no-kvs",
                                 "empty-arrays", "non-utf8-token", "zero-size-tensor"}) {
    const std::string path = Sample("ordinary/" + name + ".gguf");
    ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(path));
    ASSERT_OK(WriteGguf(*model, dir.Path(name)));
    EXPECT_EQ(Contents(dir.Path(name)), Contents(path)) << name;
  }
}

TEST(GgufVectors, TheTypeTableIsLibggmls) {
  SKIP_WITHOUT_SHARED("vectors/ggml-types");
  for (const auto& row : ReadTsv(SharedPath("vectors/ggml-types/types.tsv"))) {
    const TypeInfo* info = FindType(static_cast<TensorType>(std::stoi(row[0])));
    ASSERT_NE(info, nullptr) << row[1];
    EXPECT_EQ(ParseType(absl::AsciiStrToLower(row[1])), info->type);
    EXPECT_EQ(info->block_size, std::stoi(row[2]));
    EXPECT_EQ(info->block_bytes, std::stoi(row[3]));
  }
}

TEST(GgufVectors, DecodingGivesLibggmlsBits) {
  SKIP_WITHOUT_SHARED("vectors/ggml-types");
  ASSERT_OK_AND_ASSIGN(const auto blocks,
                       GgufReader::Open(SharedPath("vectors/ggml-types/quantized.gguf")));
  ASSERT_OK_AND_ASSIGN(const auto expected,
                       GgufReader::Open(SharedPath("vectors/ggml-types/dequantized.gguf")));
  ASSERT_EQ(blocks->tensors().size(), 28U);
  for (size_t tensor = 0; tensor < blocks->tensors().size(); ++tensor) {
    const TensorType type = blocks->tensors()[tensor].type;
    ASSERT_TRUE(CanDecode(type)) << TypeName(type);
    std::vector<float> values(blocks->tensors()[tensor].elements());
    Decode(type, blocks->TensorBytes(tensor).value().data(), values);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(values)),
                           ReadTensor(*expected, expected->FindTensor(TypeName(type)).value())))
        << TypeName(type);
  }
}

}  // namespace
}  // namespace assay
