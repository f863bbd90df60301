#include <cmath>

#include "base/json.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Inspect : public testing::Test {
 protected:
  void SetUp() override {
    MemorySource model;
    Metadata& metadata = model.mutable_metadata();
    metadata.Set("general.name", "red\x1b[31m");
    metadata.Set("epsilon", 1e-5F);
    metadata.Set("limit", INFINITY);
    metadata.Set("template", std::string(200, 'x') + "\nend");
    metadata.Set("tokenizer.ggml.tokens", std::vector<std::string>(500, "\xff"));
    model.AddF32("matrix", {3, 2}, values_);
    model.Add({"blocks", TensorType::kQ8_0, {32}}, std::vector<std::byte>(34));
    model.Add({"ternary", TensorType::kTQ2_0, {256}}, std::vector<std::byte>(66));
    ASSERT_OK(WriteGguf(model, path_));
  }

  static std::string Output(const std::vector<std::string>& arguments) {
    const ToolResult result = RunTool("gguf-inspect", arguments);
    EXPECT_EQ(result.exit_code, 0) << result;
    return result.out;
  }

  static void ExpectRefusal(const std::vector<std::string>& arguments, const std::string& cause) {
    const ToolResult result = RunTool("gguf-inspect", arguments);
    EXPECT_EQ(result.exit_code, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }

  std::string RawValues() const {
    return {reinterpret_cast<const char*>(values_.data()), values_.size() * sizeof(float)};
  }

  const std::vector<float> values_ = {0.1F, -2, 3, 4, 5, 1e-30F};
  const TempDir dir_;
  const std::string path_ = dir_.Path("model.gguf");
};

TEST_F(Inspect, TextHasEverySectionAndNoEscapeCode) {
  const std::string text = Output({path_});
  EXPECT_THAT(text, ContainsRegex("Q8_0 +1 +32 +34 B +8.50"));
  EXPECT_THAT(text, ContainsRegex("matrix +F32 +3 x 2 +24 "));
  EXPECT_THAT(text, HasSubstr("(500 items)"));
  EXPECT_THAT(text, HasSubstr("red\\x1b[31m"));
  EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  EXPECT_THAT(Output({path_, "--summary"}), Not(HasSubstr("matrix")));
}

TEST_F(Inspect, AKeyIsShownWhole) {
  EXPECT_EQ(Output({path_, "--key", "template"}), std::string(200, 'x') + "\nend\n");
  EXPECT_EQ(Output({path_, "--key", "epsilon", "--json"}), "1e-05\n");
}

TEST_F(Inspect, JsonHoldsWholeValuesAndTrueOffsets) {
  const Json report = Json::parse(Output({path_, "--json"}));
  EXPECT_EQ(report["metadata"]["general.name"], "red\x1b[31m");
  EXPECT_EQ(report["metadata"]["limit"], "inf");
  EXPECT_EQ(report["metadata"]["tokenizer.ggml.tokens"].size(), 500);
  EXPECT_EQ(report["total"]["weights"], 6 + 32 + 256);
  const Json& matrix = report["tensors"][0];
  EXPECT_EQ(matrix["shape"], Json({3, 2}));
  EXPECT_EQ(Contents(path_).substr(matrix["offset"], matrix["bytes"]), RawValues());
}

TEST_F(Inspect, DumpsInEachFormat) {
  EXPECT_EQ(Output({"dump", path_, "matrix"}), "0.1 -2 3\n4 5 1e-30\n");
  EXPECT_EQ(Output({"dump", path_, "matrix", "--first-row", "1", "--rows", "9"}), "4 5 1e-30\n");
  Output({"dump", path_, "matrix", "--out", dir_.Path("x.F32")});
  EXPECT_EQ(Contents(dir_.Path("x.F32")), RawValues());
  Output({"dump", path_, "matrix", "--out", dir_.Path("x.npy")});
  const std::string npy = Contents(dir_.Path("x.npy"));
  EXPECT_EQ(npy.substr(0, 10), std::string("\x93NUMPY\1\0\x76\0", 10));
  EXPECT_THAT(npy, HasSubstr("'shape': (2, 3)"));
  EXPECT_EQ(npy.substr(128), RawValues());
}

TEST_F(Inspect, BadRequestsAreRefusedAndWriteNothing) {
  ExpectRefusal({}, "FILE is required");
  ExpectRefusal({path_, "--key", "absent"}, "no key absent");
  ExpectRefusal({"dump", path_, "absent"}, "no tensor absent");
  ExpectRefusal({"dump", path_, "matrix", "--first-row", "2"}, "has 2 rows");
  ExpectRefusal({"dump", path_, "matrix", "--out", dir_.Path("x.bin")}, ".f32, .npy or .txt");
  ExpectRefusal({"dump", path_, "matrix", "--block", "0"}, "no blocks");
  ExpectRefusal({"dump", path_, "ternary", "--block", "1"}, "no block 1");
  ExpectRefusal({"stats", path_, "absent"}, "matches absent");
  ExpectRefusal({"memory", path_}, "general.architecture");
  ExpectRefusal({"check", dir_.Path("absent")}, "No such file");
  ExpectRefusal({"check", dir_.path()}, "folder");
  ExpectRefusal({"report", path_, path_, "--force"}, "input");
  EXPECT_THAT(dir_.List(), testing::ElementsAre("model.gguf"));
  ExpectRefusal({"dump", path_, "matrix", "--out", dir_.Write("x.f32", "")}, "--force");
}

TEST_F(Inspect, EveryReportHasAJsonForm) {
  const auto json = [&](std::vector<std::string> arguments) {
    arguments.emplace_back("--json");
    return Json::parse(Output(arguments));
  };
  EXPECT_EQ(json({"layout", path_})["total"]["bytes"], Contents(path_).size());
  EXPECT_EQ(json({"bits", path_})["layers"][0]["weights"], 6 + 32 + 256);
  EXPECT_EQ(json({"stats", path_, "^mat"})["tensors"][0]["max"], 5);
  EXPECT_EQ(json({"dump", path_, "blocks", "--block", "0"})["groups"][0]["codes"][31], 128);
  EXPECT_EQ(json({"diff", path_, path_, "--exit-code"})["total"]["identical_tensors"], 3);
  EXPECT_EQ(json({"hash", path_})["hashes"].size(), 4);
  const ToolResult check = RunTool("gguf-inspect", {"check", path_, "--json"});
  EXPECT_EQ(check.exit_code, 1);
  EXPECT_EQ(Json::parse(check.out)["findings"][0]["topic"], "tokenizer");
}

TEST_F(Inspect, ThePageKeepsModelTextAsTextAndNamesNoFolder) {
  MemorySource model;
  const std::string markup = "\"><script>alert('&')</script>";
  model.mutable_metadata().Set("general.name", markup);
  model.mutable_metadata().Set(markup, std::vector{markup});
  const std::string name = "blk.7.ffn_up." + markup + ".weight";
  model.AddF32(name, {2, 2}, std::vector<float>{3, 0, 0, 4});
  ASSERT_OK(WriteGguf(model, dir_.Path("<b>.gguf")));
  MemorySource other;
  other.AddF32(name, {2, 2}, std::vector<float>{3, 0, 1, 4});
  ASSERT_OK(WriteGguf(other, dir_.Path("<i>.gguf")));

  const std::string out = dir_.Path("page.html");
  ExpectRefusal({"report", dir_.Path("<b>.gguf"), out, "--reference", path_},
                "no tensor of the same");
  Output({"report", dir_.Path("<b>.gguf"), out, "--reference", dir_.Path("<i>.gguf")});
  const std::string page = Contents(out);
  EXPECT_THAT(page, ContainsRegex("<th>7</th><td[^>]*>F32</td>"));
  EXPECT_THAT(page, ContainsRegex("<th>7</th><td[^>]*>19.61%</td>"));  // 1 / sqrt(26)
  EXPECT_THAT(page, HasSubstr("&quot;&gt;&lt;script&gt;alert(&#39;&amp;&#39;)"));
  EXPECT_THAT(page, Not(ContainsRegex("<script|<b>|<i>|src=|href=|url\\(")));
  EXPECT_THAT(page, Not(HasSubstr(dir_.path())));
}

TEST_F(Inspect, ListsATensorOfUnknownType) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  const std::string path = SharedPath("vectors/gguf-files/ordinary/unknown-tensor-type.gguf");
  EXPECT_THAT(Output({path}), ContainsRegex("blk.0.ffn_up.weight +type 961"));
  EXPECT_TRUE(Json::parse(Output({path, "--json"}))["total"]["bytes"].is_null());
}

}  // namespace
}  // namespace assay
