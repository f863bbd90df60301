// Types 105 to 107 through the tool.

#include <filesystem>

#include "base/json.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "tests/support/files.h"
#include "tests/support/loopback_server.h"
#include "tests/support/mix_model.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr char kTensor[] = "blk.0.ffn_down_exps.weight";

class Codebooks : public testing::Test {
 protected:
  // What it prints, or its complaint.
  static std::string Run(const std::vector<std::string>& words, int exit_code = 0) {
    const ToolResult result = RunTool("gguf-inspect", words);
    EXPECT_EQ(result.exit_code, exit_code) << result;
    return exit_code == 2 ? result.err : result.out;
  }

  // Gives kTensor's experts the modes adaptive, fixed and adaptive, and the last a known level.
  MemorySource WithLevel(uint16_t level) const {
    return Changed(RandomMixModel(1), [&](TensorInfo& tensor) {
      if (tensor.name != kTensor) return;
      for (int i = 0; i < 3; ++i)
        tensor.codebooks[i].mode = static_cast<MixCodebooks::Mode>(i != 1);
      tensor.codebooks[2].levels[1][7] = level;
    });
  }

  std::string Saved(const ModelSource& model, const std::string& name) const {
    EXPECT_OK(WriteGguf(model, dir_.Path(name)));
    return dir_.Path(name);
  }

  const TempDir dir_;
  const MemorySource model_ = WithLevel(0x40d0);  // 6.5
  const std::string path_ = Saved(model_, "model.gguf");
  const std::string loose_ = SavedWithLooseTables(model_, dir_.Path("loose.gguf"));
};

TEST_F(Codebooks, AreShownAsTextAsJsonAndOnThePage) {
  EXPECT_THAT(Run({path_}), ContainsRegex("blk.0.ffn_down_exps[^\n]*2 adaptive, 1 fixed\n"));
  EXPECT_THAT(Run({loose_, "--summary"}), HasSubstr("loose.gguf.p4mix.bin"));
  EXPECT_THAT(Run({Saved(RandomMixModel(1, "qwen3moe"), "q.gguf")}), HasSubstr("only Assay"));
  EXPECT_THAT(Run({"codebooks", path_, kTensor}), ContainsRegex(" 2 +adaptive [^\n]* 6.5\n"));
  EXPECT_EQ(Json::parse(Run({"codebooks", path_, "--json"}))["tensors"][2]["fixed"], 1);
  const Json experts = Json::parse(Run({path_, "--tensors", "--json"}))["tensors"][3]["codebooks"];
  EXPECT_EQ(experts[1]["mode"], "fixed");
  EXPECT_EQ(experts[2]["levels"][1][7], 6.5);
  Run({"report", path_, dir_.Path("page.html")});
  EXPECT_THAT(Contents(dir_.Path("page.html")), HasSubstr("Mean of codebook 1"));
}

TEST_F(Codebooks, EachExpertIsDecodedWithItsOwn) {
  const TensorInfo& tensor = model_.tensors()[3];
  std::vector<float> values(tensor.elements());
  Decode(tensor, 0, ReadTensor(model_, 3).data(), values);
  Run({"dump", loose_, kTensor, "--first-row", "6", "--out", dir_.Path("values.f32")});
  const std::string dumped = Contents(dir_.Path("values.f32"));
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(dumped)),
                                 std::as_bytes(std::span(values).subspan(6 * 256))));
  const Json stats = Json::parse(Run({"stats", path_, kTensor, "--json"}))["tensors"][0];
  EXPECT_EQ(stats["max"], std::ranges::max(values));
  EXPECT_EQ(stats["min"], std::ranges::min(values));

  for (const int row : {0, 7, 8, 20}) {
    const Json block = Json::parse(Run(
        {"dump", path_, kTensor, "--first-row", std::to_string(row), "--block", "0", "--json"}));
    EXPECT_EQ(block["block"]["expert"], row / 7);
    for (int i = 0; i < 32; ++i) {
      const Json& group = block["groups"][i / 16];
      EXPECT_EQ(
          group["d"].get<float>() * group["levels"][group["codes"][i % 16].get<int>()].get<float>(),
          values[row * 256 + i]);
    }
  }
}

TEST_F(Codebooks, ASwappedTableIsSeenAndAMovedOneIsNot) {
  const std::string swapped = Saved(WithLevel(0x40e0), "swapped.gguf");
  Run({"diff", path_, loose_, "--exit-code"});
  const Json diff = Json::parse(Run({"diff", path_, swapped, "--json", "--exit-code"}, 1));
  ASSERT_EQ(diff["tensors"].size(), 1U);
  EXPECT_GT(diff["tensors"][0]["relative_error"], 0);

  const std::string manifest = dir_.Write("manifest", Run({"hash", path_}));
  Run({"hash", loose_, "--check", manifest});
  EXPECT_THAT(Run({"hash", swapped, "--check", manifest}, 1),
              ContainsRegex("blk.0.ffn_down_exps.weight +- +Mismatch"));
}

TEST_F(Codebooks, WithoutItsTableAFileIsDescribedButNotDecoded) {
  Run({"check", loose_, "--strict"});
  std::filesystem::remove(loose_ + ".p4mix.bin");
  EXPECT_THAT(Run({loose_}), HasSubstr("missing for 2 of 12 tensors"));
  EXPECT_THAT(Run({"check", loose_}, 1), ContainsRegex("table [^\n]*no file [^\n]*p4mix.bin"));
  for (const std::vector<std::string>& words : {std::vector<std::string>{"dump", loose_, kTensor},
                                                {"stats", loose_},
                                                {"hash", loose_},
                                                {"diff", path_, loose_},
                                                {"codebooks", loose_, kTensor}}) {
    EXPECT_THAT(Run(words, 2), HasSubstr("p4mix.bin")) << words[0];
  }
  Run({"stats", loose_, "ffn_up"});
}

TEST_F(Codebooks, ALevelThatIsNotFiniteIsAFault) {
  EXPECT_THAT(Run({"check", Saved(WithLevel(0x7fc0), "nan.gguf")}, 1),
              HasSubstr(std::string("codebook 1 of expert 2 of ") + kTensor));
  EXPECT_THAT(Run({"check", Saved(WithLevel(0x7f7f), "huge.gguf")}, 1), HasSubstr("an infinity"));
}

TEST_F(Codebooks, ARemoteModelBringsItsLooseTables) {
  const LoopbackServer server([&](const std::string& request) {
    const std::string path = dir_.path() + request.substr(4, request.find(' ', 4) - 4);
    return Exists(path) ? Response(200, "", Contents(path)) : Response(404, "");
  });
  for (const std::string name : {"/model.gguf", "/loose.gguf"}) {
    EXPECT_EQ(Run({"codebooks", server.url() + name, "blk"}), Run({"codebooks", path_, "blk"}));
  }
  std::filesystem::remove(loose_ + ".dmix.bin");
  EXPECT_THAT(Run({"check", server.url() + "/loose.gguf"}, 1), HasSubstr("loose.gguf.dmix.bin"));
}

TEST_F(Codebooks, Type107IsReadAsTheUserSays) {
  MemorySource model;
  const uint8_t block[] = {0xe4, 0, 0, 0, 0, 0, 0, 0, 0xc0, 0x38};
  model.Add({"w", TensorType::kQ2_0_ROCM, {32}}, std::as_bytes(std::span(block)));
  const std::string path = Saved(model, "107.gguf");
  EXPECT_THAT(Run({"dump", path, "w"}), testing::StartsWith("1 -0 -1 -2 "));
  EXPECT_THAT(Run({"dump", path, "w", "--type-107", "Plain"}), testing::StartsWith("-0 0 0 0 "));
  EXPECT_THAT(Run({"dump", path, "w", "--type-107", "affine"}), testing::StartsWith("-0.5 -0.5 "));
  EXPECT_THAT(Run({"stats", path, "--type-107", "other"}, 2), HasSubstr("affine"));
}

}  // namespace
}  // namespace assay
