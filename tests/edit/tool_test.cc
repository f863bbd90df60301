#include "gguf/reader.h"
#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Succeed(const std::vector<std::string>& words, const char* tool = "gguf-edit") {
  const ToolResult result = RunTool(tool, words);
  EXPECT_EQ(result.exit_code, 0) << result;
  return result.out;
}

std::string Refusal(const std::vector<std::string>& words) {
  const ToolResult result = RunTool("gguf-edit", words);
  EXPECT_EQ(result.exit_code, 2) << result;
  return result.err;
}

class EditTool : public testing::Test {
 protected:
  const TempDir dir_;
  const std::string in_ = Saved(LayeredModel(TensorType::kQ2_K), dir_.Path("in.gguf"));
  const std::string out_ = dir_.Path("out.gguf");
};

TEST_F(EditTool, RemoveUndoesSet) {
  EXPECT_THAT(Succeed({"set", in_, out_, "a.b=u8:1", "--json"}), HasSubstr(R"("after": "u8 1")"));
  EXPECT_EQ(GgufReader::Open(out_).value()->metadata().GetInt("a.b").value(), 1);
  EXPECT_THAT(Succeed({"remove", "--in-place", out_, "a.b"}), HasSubstr("replace"));
  EXPECT_TRUE(Contents(out_) == Contents(in_));
}

TEST_F(EditTool, PaddingKeepsTensorsAtTheirPlacesInABlock) {
  const auto place = [&] { return GgufReader::Open(in_).value()->location(3).offset % 4096; };
  const int64_t before = place();
  for (const size_t length : {1, 2100, 9000, 50}) {
    Succeed({"set", "--in-place", "--pad", in_, "general.name=" + std::string(length, 'x')});
    EXPECT_EQ(place(), before) << length;
  }
}

TEST_F(EditTool, NeverTakesAKeyForTheOutput) {
  EXPECT_THAT(Refusal({"set", in_, "a=b", "c=d"}), HasSubstr("--in-place"));
  EXPECT_THAT(Refusal({"remove", in_, "general.name", "toy.block_count"}), HasSubstr("--in-place"));
  EXPECT_THAT(Refusal({"remove", in_, "general.name"}), HasSubstr("--in-place"));
}

TEST_F(EditTool, ADryRunWritesNothing) {
  const std::string before = Contents(in_);
  EXPECT_THAT(Succeed({"split", in_, out_, "--max-tensors", "7", "--dry-run"}),
              HasSubstr("out-00002-of-00002.gguf"));
  EXPECT_THAT(Succeed({"set", "--in-place", "--dry-run", in_, "general.name=Yot"}),
              HasSubstr("patch"));
  EXPECT_THAT(dir_.List(), ElementsAre("in.gguf"));
  EXPECT_TRUE(Contents(in_) == before);
}

TEST_F(EditTool, NoOutputMayBeAnInputOrAPart) {
  Succeed({"split", in_, out_, "--split-max-tensors", "7"});
  const std::string first = dir_.Path("out-00001-of-00002.gguf");
  const std::string second = dir_.Path("out-00002-of-00002.gguf");
  const std::string text = dir_.Write("text", "x");
  for (const std::vector<std::string>& words : std::vector<std::vector<std::string>>{
           {"set", in_, in_, "a=b", "--force"},
           {"set", in_, text, "--file", "a=" + text, "--force"},
           {"merge", first, second, "--force"},
           {"split", first, out_, "--max-tensors", "8", "--force"},
           {"endian", second, first, "big", "--keep-split", "--force"},
           {"splice", in_, first, second, "--layers", "0", "--force"}}) {
    EXPECT_THAT(Refusal(words), HasSubstr("is an input")) << words[0];
  }
  EXPECT_THAT(Refusal({"split", in_, out_, "--max-tensors", "8"}), HasSubstr("--force"));
}

TEST_F(EditTool, SpliceMovesStoredBytes) {
  const std::string donor = Saved(LayeredModel(TensorType::kQ4_K), dir_.Path("donor"));
  Succeed({"endian", donor, dir_.Path("big"), "BIG"});
  Succeed({"splice", in_, dir_.Path("big"), out_, "--layers", "-2..", "--role", "experts"});
  const auto hybrid = GgufReader::Open(out_).value();
  for (const TensorInfo& tensor : hybrid->tensors()) {
    const bool taken =
        tensor.name == "blk.2.ffn_down_exps.weight" || tensor.name == "blk.3.ffn_down_exps.weight";
    EXPECT_TRUE(StoredBytes(out_, tensor.name) == StoredBytes(taken ? donor : in_, tensor.name))
        << tensor.name;
  }
}

TEST_F(EditTool, CarriesAnUnknownType) {
  const std::string odd = SavedWithUnknownType(dir_.Path("odd"));
  Succeed({"set", odd, dir_.Path("a"), "general.name=x"});
  Succeed({"split", dir_.Path("a"), dir_.Path("b"), "--max-tensors", "2"});
  Succeed({"merge", dir_.Path("b-00001-of-00002.gguf"), dir_.Path("c")});
  Succeed({"splice", dir_.Path("c"), odd, out_, "--tensor", "odd"});
  Succeed({"remove", "--in-place", out_, "general.name"});
  EXPECT_TRUE(Contents(out_) == Contents(odd));
  EXPECT_THAT(Refusal({"endian", odd, dir_.Path("d"), "big"}), HasSubstr("tensor odd is type 961"));
  EXPECT_THAT(Refusal({"set", odd, dir_.Path("d"), "general.alignment=8"}), HasSubstr("unknown"));
}

TEST_F(EditTool, AnAlignmentOf4096SurvivesEveryToolAndNoPathIsRecorded) {
  const auto check = [&](const std::string& name) {
    const auto model = GgufReader::Open(dir_.Path(name)).value();
    for (const GgufReader::Part& part : model->parts()) {
      EXPECT_EQ(part.alignment, 4096) << name;
      EXPECT_THAT(Contents(part.path), Not(HasSubstr(dir_.path()))) << name;
    }
    EXPECT_THAT(Succeed({dir_.Path(name), "--json"}, "gguf-inspect"),
                HasSubstr(R"("alignment": 4096)"));
    return dir_.Path(name);
  };
  Succeed({FixturePath("tiny-llama"), out_, "BF16", "--device", "cpu"}, "gguf-quantize");
  Succeed({"set", out_, dir_.Path("set"), "general.alignment=u32:4096", "--chat-template",
           dir_.Write("template", "{{ x }}")});
  Succeed({check("set"), dir_.Path("q8"), "Q8_0", "--device", "cpu"}, "gguf-quantize");
  Succeed({"splice", check("q8"), out_, dir_.Path("spliced"), "--layers", "0"});
  Succeed({"endian", check("spliced"), dir_.Path("big"), "big"});
  Succeed({"split", check("big"), dir_.Path("p"), "--no-tensor-first-split"});
  Succeed({"merge", check("p-00001-of-00002.gguf"), dir_.Path("merged")});
  Succeed({"remove", check("merged"), "--in-place", "tokenizer.chat_template"});
  check("merged");
}

}  // namespace
}  // namespace assay
