// gguf-verify kld and imatrix.

#include <cmath>
#include <cstring>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "gguf/imatrix.h"
#include "gguf/reader.h"
#include "gguf/roles.h"
#include "kernels/device.h"
#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/tiny_model.h"
#include "verify/tokens.h"

namespace assay {
namespace {

using Arguments = std::vector<std::string>;
using testing::HasSubstr;

constexpr RandomSizes kSizes = {.width = 64, .hidden = 32};

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Measure : public testing::Test {
 protected:
  std::string Make(const std::string& kind, uint64_t seed = 1,
                   const RandomSizes& sizes = kSizes) const {
    std::string path = dir_.Path(absl::StrCat(kind, seed, ".gguf"));
    EXPECT_OK(RandomModel(kind, sizes, seed).Save(path));
    return path;
  }

  std::string MakeTiny() const {
    EXPECT_OK(WriteGguf(TinyModel(16), dir_.Path("tiny.gguf")));
    return dir_.Path("tiny.gguf");
  }

  // Returns standard output after a success, and standard error after a failure.
  static std::string Run(const Arguments& arguments, int exit_code = 0) {
    const ToolResult result = RunTool("gguf-verify", arguments);
    EXPECT_EQ(result.exit_code, exit_code) << result;
    return exit_code == 0 ? result.out : result.err;
  }

  static Json Report(const Arguments& arguments) {
    Json report = Json::parse(Run(arguments + Arguments{"--json"}));
    report.erase("device");
    return report;
  }

  Arguments Text(int length, int chunks) const {
    return {"--tokens", ids_, "--ctx-size", absl::StrCat(length), "--chunks", absl::StrCat(chunks)};
  }

  std::string ImatrixBytes(const std::string& model, const Arguments& options) const {
    Run(Arguments{"imatrix", model, "--out", out_, "--force"} + options);
    return Contents(out_);
  }

  // For the first `count` tokens, in float64.
  std::vector<std::vector<double>> ExactLogs(const std::string& model, int count) const {
    const std::string ids =
        dir_.Write("some.txt", absl::StrJoin(&tokens_[0], &tokens_[count], " "));
    Run({"logits", model, "--tokens", ids, "--out", out_, "--force"});
    const std::string bytes = Contents(out_);
    std::vector<std::vector<double>> rows;
    std::vector<float> logits(kSizes.vocabulary);
    for (int i = 0; i < count; ++i) {
      std::memcpy(logits.data(), &bytes[i * logits.size() * 4], logits.size() * 4);
      double sum = 0;
      for (const double logit : logits) sum += std::exp(logit);
      for (double& logit : rows.emplace_back(logits.begin(), logits.end())) logit -= std::log(sum);
    }
    return rows;
  }

  void ExpectTheSameBits(const std::string& kind, const std::vector<Arguments>& setups) const {
    const std::string model = Make(kind);
    const Arguments kld = {"kld", model, Make(kind, 2)};
    const Arguments definition = Text(40, 2) + Arguments{"--device", "scalar"};
    const Json figures = Report(kld + definition);
    const std::string bytes = ImatrixBytes(model, definition + Arguments{"--process-output"});
    for (const Arguments& setup : setups) {
      SCOPED_TRACE(kind + " " + absl::StrJoin(setup, " "));
      EXPECT_EQ(Report(kld + Text(40, 2) + setup), figures);
      EXPECT_TRUE(ImatrixBytes(model, Text(40, 2) + setup + Arguments{"--process-output"}) ==
                  bytes);
    }
  }

  const TempDir dir_;
  const Tokens tokens_ = SeededTokens(700, kSizes.vocabulary, 1);
  const std::string ids_ = dir_.Write("ids.txt", absl::StrJoin(tokens_, " "));
  const std::string out_ = dir_.Path("out");
};

double ValueOf(const Json& estimate) { return estimate.at("value"); }

TEST_F(Measure, ALongChunkGivesTheFiguresOfFloat64) {
  constexpr int kLength = 601;
  const std::string model = Make("llama");
  const std::string reference = Make("llama", 2);
  const auto q = ExactLogs(model, kLength);
  const auto p = ExactLogs(reference, kLength);
  double loss = 0, reference_loss = 0, divergence = 0;
  for (int row = 300; row < 600; ++row) {
    loss -= q[row][tokens_[row + 1]] / 300;
    reference_loss -= p[row][tokens_[row + 1]] / 300;
    for (size_t i = 0; i < p[row].size(); ++i) {
      divergence += std::exp(p[row][i]) * (p[row][i] - q[row][i]) / 300;
    }
  }
  const Json report = Report(Arguments{"kld", model, reference} + Text(kLength, 9));
  EXPECT_EQ(report.at("scored_tokens"), 300);
  EXPECT_NEAR(std::log(ValueOf(report.at("perplexity"))), loss, 1e-6);
  EXPECT_NEAR(std::log(ValueOf(report.at("reference_perplexity"))), reference_loss, 1e-6);
  EXPECT_NEAR(ValueOf(report.at("kld").at("mean")), divergence, 1e-6);
  EXPECT_EQ(Report(Arguments{"kld", model} + Text(kLength, 1)).at("perplexity"),
            report.at("perplexity"));
}

TEST_F(Measure, ThresholdsDecideTheExitCode) {
  const std::string model = Make("llama");
  const Arguments strict = {"--max-kld", "0", "--max-kld-99", "0", "--min-top1", "1"};
  EXPECT_THAT(Run(Arguments{"kld", model, model} + Text(30, 2) + strict), HasSubstr("100.000%"));
  EXPECT_THAT(Run(Arguments{"kld", model, Make("llama", 2)} + Text(30, 2) + strict, 1),
              testing::ContainsRegex("FAIL: the mean KL.*99th.*top-1.*below the limit of 1"));
  Run(Arguments{"kld", model, "--max-perplexity", "2"} + Text(30, 2), 1);
  EXPECT_THAT(Run(Arguments{"kld", model} + Text(30, 2) + strict, 2), HasSubstr("REFERENCE"));
}

TEST_F(Measure, ABaseFileStandsInForItsModel) {
  const std::string model = Make("llama");
  const std::string reference = Make("llama", 2);
  const Arguments save = Arguments{"kld", reference, "--save-base", out_} + Text(31, 3);
  Run(save);
  const std::string base = Contents(out_);
  EXPECT_EQ(base.size(), 20 + 4 * 3 * 31 + 3 * 15 * (8 + 2 * 302));
  EXPECT_THAT(Run(save, 2), HasSubstr("--force"));
  Run(save + Arguments{"--force", "--device", "scalar", "--batch", "4"});
  EXPECT_TRUE(Contents(out_) == base);

  const Json direct = Report(Arguments{"kld", model, reference} + Text(31, 3));
  const Json stored = Report({"kld", model, out_});
  EXPECT_EQ(stored.at("perplexity"), direct.at("perplexity"));
  EXPECT_EQ(stored.at("top1_agreement"), direct.at("top1_agreement"));
  EXPECT_NEAR(ValueOf(stored.at("kld").at("mean")), ValueOf(direct.at("kld").at("mean")), 1e-4);
  EXPECT_EQ(Report(Arguments{"kld", model, out_} + Text(31, 3)), stored);
}

TEST_F(Measure, AWrongOrDamagedReferenceIsNamed) {
  const std::string model = Make("llama");
  Run(Arguments{"kld", model, "--save-base", out_} + Text(31, 3));
  const std::string base = Contents(out_);
  const auto refusal = [&](const std::string& bytes, const Arguments& options = {}) {
    return Run(Arguments{"kld", model, dir_.Write("bad", bytes)} + options, 2);
  };
  const auto with = [&](size_t at, const std::string& bytes) {
    return std::string(base).replace(at, bytes.size(), bytes);
  };
  EXPECT_THAT(refusal(base.substr(0, 12)), HasSubstr("within its header"));
  EXPECT_THAT(refusal(with(16, "\xff\xff\xff\x7f")), HasSubstr("within its tokens"));
  EXPECT_THAT(refusal(with(8, "\xff\xff\xff\xff")), HasSubstr("chunks of -1"));
  EXPECT_THAT(refusal(with(24, "\xff\xff\xff\xff")), HasSubstr("token 1 of the text is -1"));
  EXPECT_THAT(refusal(with(392, "\xff\xff\xff\xff")), HasSubstr("row 0 holds no"));
  EXPECT_THAT(refusal(with(392 + 612, std::string(612, '\0'))), HasSubstr("row 1 holds no"));
  EXPECT_THAT(refusal(base + "x"), HasSubstr("1 bytes are left over"));
  EXPECT_THAT(refusal(base, {"--ctx-size", "32"}), HasSubstr("chunks of 31 tokens"));
  EXPECT_THAT(refusal(with(28, "\x2c\x01"), Text(31, 3)), HasSubstr("text at token 2"));
  EXPECT_THAT(refusal(base.substr(0, base.size() - 1)), HasSubstr("--chunks 2 takes"));
  EXPECT_EQ(Report({"kld", model, dir_.Path("bad"), "--chunks", "2"}).at("scored_tokens"), 30);

  const std::string other = Make("llama", 2, {.width = 64, .hidden = 32, .vocabulary = 400});
  EXPECT_THAT(Run({"kld", other, out_}, 2), HasSubstr("vocabulary of 301"));
  EXPECT_THAT(Run(Arguments{"kld", model, other} + Text(31, 3), 2), HasSubstr("vocabulary of 400"));
}

TEST_F(Measure, ATextIsItsTokensHoweverItIsSaved) {
  const Arguments kld = {"kld", MakeTiny()};
  const std::string text = "One line of text,\nand then a second line.\nA third!";
  const std::string file = dir_.Write("a.txt", text);
  const Json report = Report(kld + Arguments{"--file", file});
  EXPECT_EQ(report.at("ctx_size"), 16);
  const std::string windows = "\xef\xbb\xbf" + absl::StrReplaceAll(text + "\n", {{"\n", "\r\n"}});
  EXPECT_EQ(Report(kld + Arguments{"--file", dir_.Write("b.txt", windows)}), report);

  // BOS takes the place of each chunk's first token.
  std::vector<int> ids =
      Json::parse(Run({"tokenize", kld[1], "--file", file, "--json"})).at("tokens");
  ids.at(16) = 77;
  EXPECT_EQ(Report(kld + Arguments{"--tokens", dir_.Write("c.txt", absl::StrJoin(ids, "\n"))}),
            report);

  EXPECT_THAT(Run(kld, 2), HasSubstr("--file or --tokens"));
  EXPECT_THAT(Run(kld + Arguments{"--file", dir_.Write("d.txt", "Hi")}, 2), HasSubstr("too few"));
  EXPECT_THAT(Run(kld + Arguments{"--file", kld[1]}, 2), HasSubstr("not UTF-8 text"));
  EXPECT_THAT(Run(kld + Arguments{"--file", file, "--ctx-size", "17"}, 2),
              HasSubstr("context of 16"));
  EXPECT_THAT(Run({"imatrix", kld[1], "--file", file, "--out", file, "--force"}, 2),
              HasSubstr("input"));
  EXPECT_EQ(Contents(file), text);
}

TEST_F(Measure, NoSetupChangesABit) {
  for (const char* kind : {"gpt2", "qwen3moe", "deepseek4", "gemma4"}) {
    ExpectTheSameBits(kind, {{"--device", "cpu", "--batch", "1", "--threads", "1"},
                             {"--device", "cpu", "--batch", "17", "--threads", "3"}});
  }
  const Arguments split = {"--device",       "cpu",       "--expert-owner", "cpu=0-2",
                           "--expert-owner", "scalar=3-7"};
  ExpectTheSameBits("mixtral", {split, split + Arguments{"--batch", "1"}});
  EXPECT_THAT(Run(Arguments{"imatrix", Make("mixtral"), "--out", dir_.Path("x"), "--expert-owner",
                            "cpu", "--expert-owner", "scalar"} +
                      Text(9, 1),
                  2),
              HasSubstr("do not overlap"));
}

TEST_F(Measure, NorDoes_cuda) {
  if (!OpenDevice("cuda").ok()) GTEST_SKIP() << "needs a GPU";
  ExpectTheSameBits("gemma4", {{"--device", "cuda"}});
  ExpectTheSameBits("deepseek4", {{"--device", "cuda", "--batch", "1"},
                                  {"--device", "cuda", "--expert-owner", "cuda=0-2",
                                   "--expert-owner", "cpu=3-7"}});
}

TEST_F(Measure, EveryMatrixGetsAnEntryThatFitsIt) {
  for (const char* kind : {"llama", "gpt2", "mixtral", "deepseek4", "gemma4"}) {
    const std::string model = Make(kind);
    ImatrixBytes(model, Text(20, 2));
    ASSERT_OK_AND_ASSIGN(Imatrix imatrix, ReadImatrix(out_));
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(model));
    EXPECT_FALSE(imatrix.entries.contains("output.weight"));
    for (const TensorInfo& tensor : file->tensors()) {
      if (!LayerOf(tensor.name) || RolesOf(tensor, false) == 0) continue;
      SCOPED_TRACE(absl::StrCat(kind, " ", tensor.name));
      const Imatrix::Entry& entry = imatrix.entries[tensor.name];
      const int experts = tensor.shape.size() == 3 ? kSizes.experts : 1;
      EXPECT_EQ(std::ssize(entry.sums), experts * tensor.columns());
      const float rows = std::accumulate(entry.counts.begin(), entry.counts.end(), 0.0F);
      if (!absl::StrContains(tensor.name, "attn_output_a")) {
        EXPECT_EQ(rows, experts > 1 ? 40 * kSizes.slots : 40);
      }
    }
  }
}

TEST_F(Measure, CoverageNamesTheExpertsThatSawLittle) {
  const Arguments imatrix =
      Arguments{"imatrix", Make("qwen3moe", 1, {.width = 64, .hidden = 32, .experts = 16}),
                "--out",   out_,
                "--force", "--seldom",
                "2"} +
      Text(4, 1);
  const Json coverage = Report(imatrix).at("coverage");
  ASSERT_OK_AND_ASSIGN(Imatrix written, ReadImatrix(out_));
  const Imatrix::Entry& entry = written.entries["blk.1.ffn_up_exps.weight"];
  std::vector<int> never, seldom;
  for (int expert = 0; expert < 16; ++expert) {
    const float count = entry.counts.at(expert);
    if (count < 2) (count == 0 ? never : seldom).push_back(expert);
    EXPECT_EQ(entry.sums.at(expert * 64) > 0, count > 0);
  }
  ASSERT_FALSE(never.empty() || seldom.empty());
  EXPECT_EQ(coverage.at("layers").at(1).at("never"), Json(never));
  EXPECT_EQ(coverage.at("layers").at(1).at("seldom"), Json(seldom));
  EXPECT_THAT(Run(imatrix), HasSubstr(", " + coverage.at("never").dump() + " saw no token"));

  Run(imatrix + Arguments{"--format", "DAT"});
  EXPECT_OK(ParseLegacyImatrix(Contents(out_)));
}

}  // namespace
}  // namespace assay
