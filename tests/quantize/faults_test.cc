// What goes wrong for users of other quantizers, through the command line.

#include <cmath>

#include "base/json.h"
#include "base/random.h"
#include "gguf/reader.h"
#include "gguf/writer.h"
#include "kernels/decode.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class QuantizeFaults : public testing::Test {
 protected:
  QuantizeFaults() { Add("blk.0.ffn_up.weight", {256, 4}); }

  void Add(const std::string& name, const std::vector<int64_t>& shape) {
    model_.AddF32(name, shape, random_.Normals(TensorInfo{.shape = shape}.elements()));
  }

  void Save(const Storage& storage) const {
    ASSERT_OK_AND_ASSIGN(const auto writer,
                         GgufWriter::Create(in_, model_.metadata(), model_.tensors(), {}, storage));
    for (size_t i = 0; i < model_.tensors().size(); ++i) {
      ASSERT_OK(writer->WriteRows(i, 0, ReadTensor(model_, i)));
    }
    ASSERT_OK(writer->Finish());
  }

  std::string SaveImatrix(const std::string& name, float first) const {
    MemorySource file;
    std::vector<float> sums(256, 1);
    sums[0] = first;
    file.AddF32("blk.0.ffn_up.weight.in_sum2", {256, 1}, sums);
    file.AddF32("blk.0.ffn_up.weight.counts", {1, 1}, std::vector{9.0F});
    EXPECT_OK(WriteGguf(file, dir_.Path(name)));
    return dir_.Path(name);
  }

  static ToolResult Succeed(const Words& words) {
    ToolResult result = RunTool("gguf-quantize", words);
    EXPECT_EQ(result.exit_code, 0) << result;
    return result;
  }

  static std::string Refusal(const Words& words) {
    const ToolResult result = RunTool("gguf-quantize", words);
    EXPECT_EQ(result.exit_code, 2) << result;
    return result.err;
  }

  Random random_{1};
  MemorySource model_;
  const TempDir dir_;
  const std::string in_ = dir_.Path("in.gguf");
  const std::string out_ = dir_.Path("out.gguf");
};

TEST_F(QuantizeFaults, ANaNInALateTensorCostsNothing) {
  std::vector<float> weights(1024);
  weights[1000] = NAN;
  model_.AddF32("blk.1.ffn_up.weight", {256, 4}, weights);
  Save({});
  dir_.Write("out.gguf", "earlier");
  EXPECT_THAT(Refusal({in_, out_, "Q4_K_M", "--force"}),
              HasSubstr("tensor blk.1.ffn_up.weight: the weight in row 3, column 232 is NaN"));
  EXPECT_EQ(Contents(out_), "earlier");
  EXPECT_THAT(dir_.List(), ElementsAre("in.gguf", "out.gguf"));

  EXPECT_THAT(Refusal({in_, out_, "Q4_K_M", "--force", "--resume"}), HasSubstr("out.unfinished"));
  EXPECT_EQ(Contents(out_), "earlier");
}

TEST_F(QuantizeFaults, NoInputIsEverReplaced) {
  Add("blk.1.ffn_up.weight", {256, 4});
  Save({.part_tensors = {1, 1}});
  const std::string first = dir_.Path("in-00001-of-00002.gguf");
  const std::string second = dir_.Path("in-00002-of-00002.gguf");
  const std::string imatrix = SaveImatrix("imatrix.gguf", 1);
  const std::string recipe = dir_.Write("r.toml", "preset = 'Q8_0'");
  const std::string types = dir_.Write("types.txt", "up=q4_0");
  for (const std::string& input : {first, second, imatrix, recipe, types}) {
    const std::string before = Contents(input);
    EXPECT_THAT(Refusal({first, input, "--force", "--imatrix", imatrix, "--recipe", recipe,
                         "--tensor-type-file", types}),
                HasSubstr("is an input"));
    EXPECT_TRUE(Contents(input) == before);
  }
  EXPECT_THAT(Refusal({"--keep-split", first, in_, "Q8_0", "--force"}), HasSubstr("is an input"));
}

TEST_F(QuantizeFaults, KeepSplitFollowsThePartsAndKeepsTheAlignment) {
  model_.mutable_metadata().Set("general.alignment", uint32_t{4096});
  Add("output.weight", {256, 4});
  Add("blk.1.ffn_up.weight", {256, 4});
  Save({.part_tensors = {0, 2, 1}});
  Succeed({"--keep-split", dir_.Path("in-00001-of-00003.gguf"), out_, "Q4_K"});
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(dir_.Path("out-00001-of-00003.gguf")));
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(file->tensors()[i].name, model_.tensors()[i].name);
    EXPECT_EQ(file->location(i).part, 1 + i / 2);
    EXPECT_EQ(file->location(i).offset % 4096, 0);
  }
}

TEST_F(QuantizeFaults, OddRowsFallBackAndSaySo) {
  Add("blk.0.attn_q.weight", {328, 2});
  Add("v.conv.weight", {14, 14, 3, 2});
  Save({});
  EXPECT_THAT(
      Succeed({in_, out_, "Q8_0"}).out,
      HasSubstr("Q8_0 does not divide rows of 328, and falls back to F16 for blk.0.attn_q"));
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
  EXPECT_EQ(file->tensors()[*file->FindTensor("blk.0.attn_q.weight")].type, kF16);
  EXPECT_EQ(ReadTensor(*file, *file->FindTensor("v.conv.weight")), ReadTensor(model_, 2));
}

TEST_F(QuantizeFaults, TheTrueBitsPerWeightComeBeforeTheWork) {
  // The run stops in its first tensor, which has as many weights as the other.
  model_.AddF32("blk.0.attn_q.weight", {128, 8}, std::vector<float>(1024, NAN));
  Save({});
  const ToolResult result = RunTool("gguf-quantize", {in_, out_, "Q2_K"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.out, HasSubstr(absl::StrFormat("%.2f bits per weight", (2.625 + 4.5) / 2)));
}

TEST_F(QuantizeFaults, ATypeThatWeCannotDecodeIsCopiedOrNamed) {
  const std::vector<std::byte> bytes = random_.Bytes(96);
  const TensorInfo tensors[] = {{"blk.0.attn_q.weight", TensorType{999}, {256, 2}},
                                model_.tensors()[0]};
  ASSERT_OK_AND_ASSIGN(const auto writer,
                       GgufWriter::Create(in_, {}, tensors, {}, {.opaque_bytes = {{0, 96}}}));
  ASSERT_OK(writer->WriteBytes(0, 0, bytes));
  ASSERT_OK(writer->WriteRows(1, 0, ReadTensor(model_, 0)));
  ASSERT_OK(writer->Finish());

  EXPECT_THAT(Refusal({in_, out_, "Q8_0", "--allow-requantize"}),
              HasSubstr("cannot decode blk.0.attn_q.weight (type 999)"));
  for (const Words& words : {Words{in_, out_, "copy", "--force"},
                             Words{in_, out_, "Q8_0", "--force", "--tensor-type", "attn=copy"}}) {
    Succeed(words);
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
    std::vector<std::byte> copied(96);
    ASSERT_OK(file->ReadStored(0, 0, copied));
    EXPECT_EQ(copied, bytes);
    EXPECT_EQ(file->tensors()[1].type, words[2] == "copy" ? kF32 : kQ8_0);
  }
}

TEST_F(QuantizeFaults, AnImatrixIsJudgedBeforeEncodingAndItsPathLeavesNoTrace) {
  Add("blk.1.ffn_up.weight", {256, 4});
  Save({});
  const std::string refusal = Refusal({"--imatrix", SaveImatrix("nan", NAN), in_, out_, "Q4_0"});
  EXPECT_THAT(refusal, HasSubstr("NaN"));
  EXPECT_THAT(refusal, testing::Not(HasSubstr("encoding on")));

  EXPECT_THAT(Succeed({"--imatrix", SaveImatrix("a.gguf", 500), in_, out_, "Q4_0"}).err,
              testing::ContainsRegex("lacks blk.1.ffn_up.weight.*\nencoding on"));
  const std::string weighted = Contents(out_);
  Succeed({"--imatrix", SaveImatrix("b.dat", 500), in_, out_, "Q4_0", "--force"});
  EXPECT_TRUE(Contents(out_) == weighted);
  EXPECT_THAT(Succeed({"--imatrix", SaveImatrix("a.gguf", 1), in_, out_, "Q4_0", "--force",
                       "--reuse", out_})
                  .err,
              HasSubstr("reusing 1.02K of the 2.05K"));
}

TEST_F(QuantizeFaults, ExtremeImportancesGiveFiniteScales) {
  Save({});
  for (const float first : {0.0F, 1e-30F, 3e38F}) {
    for (const char* preset : {"Q4_1", "Q2_K", "Q6_K", "IQ4_XS", "IQ2_XXS"}) {
      Succeed({"--imatrix", SaveImatrix("imatrix", first), in_, out_, preset, "--force"});
      ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(out_));
      EXPECT_TRUE(ScalesAreFinite(file->tensors()[0].type, ReadTensor(*file, 0))) << preset;
    }
  }
}

TEST_F(QuantizeFaults, PatternsAndTheirFilesCountInTheOrderGiven) {
  Save({});
  const std::string file = "--tensor-type-file=" + dir_.Write("types", "up=q4_0");
  const auto type = [&](const std::string& first, const std::string& second) {
    const Words words = {first, second, in_, "Q2_K", "--dry-run", "--json"};
    return Json::parse(Succeed(words).out)["tensors"][0]["type"];
  };
  EXPECT_EQ(type(file, "--tensor-type=ffn=q5_0"), "Q4_0");
  EXPECT_EQ(type("--tensor-type=ffn=q5_0", file), "Q5_0");
}

}  // namespace
}  // namespace assay
