#include "inspect/check/check.h"

#include <cmath>
#include <cstring>

#include "base/random.h"
#include "inspect/check/zero_runs.h"
#include "tests/inspect/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Checking : public testing::Test {
 protected:
  Findings OfBytes(const std::string& bytes) {
    return Check(dir_.Write("checked", bytes), SplitParts::kAll, pool_).value();
  }

  std::string BytesOf(const ModelSource& model) {
    EXPECT_OK(WriteGguf(model, dir_.Path("written")));
    return Contents(dir_.Path("written"));
  }

  std::string Text(const ModelSource& model) {
    return TablesAsText(OfBytes(BytesOf(model)).Report());
  }

  std::string TextWith(const std::string& key, const Value& value) {
    MemorySource model = ToyModel();
    model.mutable_metadata().Set(key, value);
    return Text(model);
  }

  const TempDir dir_;
  ThreadPool pool_{2};
};

TEST_F(Checking, ASoundModelHasNoFindings) {
  const Findings findings = OfBytes(BytesOf(ToyModel()));
  EXPECT_EQ(findings.faults() + findings.warnings(), 0) << TablesAsText(findings.Report());
}

TEST_F(Checking, FindsANonFiniteWeightWhereverItIs) {
  Random random(2);
  for (int trial = 0; trial < 10; ++trial) {
    std::vector<float> values(1001 * 300, 1);
    const int64_t at = random.Int(0, std::ssize(values) - 2);
    values[at] = trial % 2 == 0 ? NAN : -INFINITY;
    values.back() = NAN;
    MemorySource model;
    model.AddF32("w", {1001, 300}, values);
    EXPECT_THAT(Text(model),
                HasSubstr(absl::StrFormat(
                    "w has 2 weights that are not finite, first %s at row %d, column %d",
                    trial % 2 == 0 ? "a NaN" : "an infinity", at / 1001, at % 1001)));
  }
}

TEST_F(Checking, FindsScalesThatAreNotFiniteOrOverflow) {
  for (const TensorType type : {TensorType::kF16, TensorType::kBF16, TensorType::kQ4_K,
                                TensorType::kIQ1_M, TensorType::kMXFP4}) {
    MemorySource model;
    model.Add({"w", type, {256}}, std::vector(RowBytes(type, 256), std::byte{0xff}));
    EXPECT_THAT(Text(model), HasSubstr("w has 256 weights that are not finite")) << TypeName(type);
  }
}

TEST_F(Checking, FindsTheHolesOfAPreallocatedDownload) {
  const std::string clean = BytesOf(ToyModel());
  Random random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const bool tail = trial % 2 == 0;
    const int64_t begin = 4096 * random.Int(1, std::ssize(clean) / 4096 - 3);
    const int64_t size = tail ? std::ssize(clean) - begin : 4096 * random.Int(1, 2);
    const Findings findings = OfBytes(std::string(clean).replace(begin, size, size, '\0'));
    EXPECT_EQ(findings.faults(), 1) << begin << " " << size;
    EXPECT_THAT(findings.first_fault(), HasSubstr(tail ? "to the end are zeros" : "are zeros"));
  }
}

TEST_F(Checking, ZerosInWholeRowsAndColumnsAreNoFault) {
  Random random(4);
  std::vector<float> values = random.Normals(2048 * 20);
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 2048 >= 900 || i / 2048 >= 17) values[i] = 0;
  }
  MemorySource model = ToyModel();
  model.AddF32("padded.weight", {2048, 20}, values);
  model.AddF32("padded.bias", {4096}, std::vector<float>(4096));
  const Findings findings = OfBytes(BytesOf(model));
  EXPECT_EQ(findings.faults(), 0) << findings.first_fault();
  EXPECT_GT(findings.warnings(), 0);
}

TEST_F(Checking, AnAdapterMayHoldZerosButNotEndInThem) {
  MemorySource model;
  for (const char* name : {"a.lora_a", "a.lora_b", "b.lora_a", "b.lora_b"}) {
    model.AddF32(name, {512, 4}, std::vector<float>(2048, name[7] == 'a' ? 0.1F : 0));
  }
  std::string bytes = BytesOf(model);
  EXPECT_EQ(OfBytes(bytes).faults(), 0);
  std::fill(bytes.end() - 3 * 8192, bytes.end(), 0);
  EXPECT_THAT(OfBytes(bytes).first_fault(), HasSubstr("to the end are zeros"));
}

TEST(ZeroRuns, EveryLongOneIsFoundAcrossSlabs) {
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::byte> bytes(30000, std::byte{1});
    const int64_t begin = random.Int(0, 20000);
    const int64_t end =
        std::min<int64_t>(30000, begin + 4096 + random.Int(0, 1) * random.Int(0, 9000));
    std::memset(&bytes[begin], 0, end - begin);
    const int64_t cut = random.Int(1, 29999);
    std::vector<ZeroRun> runs;
    AppendZeroRuns(FindZeroRuns(std::span(bytes).first(cut), 0), runs);
    AppendZeroRuns(FindZeroRuns(std::span(bytes).subspan(cut), cut), runs);
    ASSERT_EQ(runs.size(), 1);
    EXPECT_EQ(std::pair(runs[0].begin, runs[0].end), std::pair(begin, end));
  }
}

TEST_F(Checking, FindsAFileCutShortOrResumedTwice) {
  const std::string clean = BytesOf(ToyModel());
  EXPECT_THAT(OfBytes(clean.substr(0, 9000)).first_fault(), HasSubstr("truncated"));
  EXPECT_THAT(OfBytes(clean.substr(0, 9000) + clean.substr(8000)).first_fault(),
              HasSubstr("1000 bytes after its data"));
}

TEST_F(Checking, FindsMissingLayersAndTensors) {
  EXPECT_THAT(Text(ToyModel("blk.1.")), ContainsRegex("fault +missing +layer 1 of 4"));
  EXPECT_THAT(Text(ToyModel("blk.3.")), ContainsRegex("fault +missing +layer 3 of 4"));
  EXPECT_THAT(Text(ToyModel("blk.0.ffn_up")), ContainsRegex("fault +missing +blk.0.ffn_up.weight"));
  EXPECT_THAT(Text(ToyModel("blk.2.attn_norm")), ContainsRegex("fault +missing +blk.2.attn_norm"));
  EXPECT_THAT(Text(ToyModel("token_embd")), ContainsRegex("fault +missing +token_embd"));
  EXPECT_THAT(TextWith("toy.block_count", uint32_t{3}), HasSubstr("but layer 3 has tensors"));
}

TEST_F(Checking, FindsDoubtfulTokenizers) {
  const auto strings = [](const std::vector<std::string>& items) {
    return Array{StringArray(items)};
  };
  const std::tuple<std::string, Value, const char*> cases[] = {
      {"ggml.pre", "", "fault.*pre is missing"},
      {"ggml.pre", "novel", "warning.*\"novel\" is not one"},
      {"ggml.tokens", strings({"a", "b", "ab", "b"}), "fault.*first token 3, \"b\""},
      {"ggml.tokens", strings({"a", "b", "ab"}), "fault.*4 entries for 3 tokens"},
      {"ggml.merges", strings({"a b", "b a"}), "fault.*first merge 1, \"b a\""},
      {"ggml.bos_token_id", uint32_t{4}, "fault.*is 4, but there are 4 tokens"},
      {"ggml.eos_token_id", uint32_t{0}, "warning.*not marked as special"},
      {"ggml.scores", Array{std::vector<float>{0, 0, NAN, 0}}, "fault.*holds NaN"},
      {"chat_template", "<|end|><|im_end|>", "warning.*<.im_end.>, which is not a token"},
  };
  for (const auto& [key, value, finding] : cases) {
    EXPECT_THAT(TextWith("tokenizer." + key, value), ContainsRegex(finding));
  }
  MemorySource model = ToyModel();
  model.AddF32("output.weight", {1, 5}, std::vector<float>(5, 1));
  EXPECT_THAT(Text(model), HasSubstr("output.weight has 5 rows for 4 tokens"));
}

TEST_F(Checking, LayersAreComparedWithTheirOwnKind) {
  MemorySource model = ToyModel("blk.3.ffn_up");
  EXPECT_THAT(Text(model), HasSubstr("blk.3.ffn_up.weight is missing"));
  model.mutable_metadata().Set("toy.attention.shared_kv_layers", uint32_t{1});
  EXPECT_EQ(OfBytes(BytesOf(model)).faults(), 0);
  model.mutable_metadata().Remove("toy.attention.shared_kv_layers");
  model.mutable_metadata().Set("toy.attention.compress_ratios", std::vector<int32_t>{4, 4, 4, 0});
  EXPECT_EQ(OfBytes(BytesOf(model)).faults(), 0);
  model.mutable_metadata().Set("toy.attention.compress_ratios", std::vector<int32_t>{0, 4, 128, 4});
  EXPECT_THAT(Text(model), HasSubstr("every other layer of its kind"));
}

TEST_F(Checking, ExpertsMustBeAsManyAsDeclared) {
  MemorySource model = ToyModel();
  model.AddF32("blk.0.ffn_up_exps.weight", {2, 2, 3}, std::vector<float>(12, 1));
  model.mutable_metadata().Set("toy.expert_count", uint32_t{3});
  EXPECT_EQ(OfBytes(BytesOf(model)).faults(), 0);
  model.mutable_metadata().Set("toy.expert_count", uint32_t{4});
  EXPECT_THAT(Text(model), HasSubstr("is 4, but blk.0.ffn_up_exps.weight has 3"));
}

}  // namespace
}  // namespace assay
