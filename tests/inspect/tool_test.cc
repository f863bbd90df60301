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
  ExpectRefusal({"dump", path_, "ternary", "--out", dir_.Path("x.npy")}, "cannot decode");
  EXPECT_THAT(dir_.List(), testing::ElementsAre("model.gguf"));
  ExpectRefusal({"dump", path_, "matrix", "--out", dir_.Write("x.f32", "")}, "--force");
}

TEST_F(Inspect, ListsATensorOfUnknownType) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  const std::string path = SharedPath("vectors/gguf-files/ordinary/unknown-tensor-type.gguf");
  EXPECT_THAT(Output({path}), ContainsRegex("blk.0.ffn_up.weight +type 961"));
  EXPECT_TRUE(Json::parse(Output({path, "--json"}))["total"]["bytes"].is_null());
}

}  // namespace
}  // namespace assay
