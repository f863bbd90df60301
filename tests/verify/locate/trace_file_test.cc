#include "verify/locate/trace_file.h"

#include <zstd.h>

#include "base/random.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay::locate {
namespace {

// Traces of any length start alike, as do cases that are cut from one text.
OpTrace RandomTrace(int positions) {
  OpTrace trace;
  for (int layer = -1; layer < 9; ++layer) {
    Random random(layer);
    Step& step = trace[{layer, "Project attn_q (Q4_K)"}];
    for (int i = 0; i < positions; ++i) step.hashes.push_back(static_cast<uint32_t>(random.Bits()));
  }
  return trace;
}

std::string Encode(const std::vector<int>& lengths) {
  TraceEncoder encoder;
  for (const int length : lengths) encoder.Add(/*key=*/length, RandomTrace(length));
  return encoder.Finish().value();
}

absl::StatusOr<OpTrace> Read(const std::string& file, uint64_t key) {
  return ReadTrace(TempDir().Write("x.trace.zst", file), key);
}

std::string Compress(const std::string& content) {
  std::string file(ZSTD_compressBound(content.size()), '\0');
  file.resize(ZSTD_compress(file.data(), file.size(), content.data(), content.size(), 1));
  return file;
}

TEST(TraceFile, GivesBackEachCase) {
  const std::vector<int> lengths = {300, 1, 17};
  for (const int length : lengths) {
    ASSERT_OK_AND_ASSIGN(const OpTrace trace, Read(Encode(lengths), length));
    const OpTrace expected = RandomTrace(length);
    ASSERT_EQ(trace.steps().size(), expected.steps().size());
    for (const Step& step : expected.steps()) EXPECT_EQ(trace.Find(step.name)->hashes, step.hashes);
  }
}

TEST(TraceFile, StoresACommonStartOnce) {
  EXPECT_LT(Encode({900, 990, 1000}).size(), Encode({1000}).size() * 101 / 100);
}

TEST(TraceFile, RefusesAnyDamage) {
  const std::string file = Encode({3});
  for (size_t at = 0; at < file.size(); ++at) {
    EXPECT_FALSE(Read(file.substr(0, at), 3).ok()) << "cut at " << at;
    std::string flipped = file;
    flipped[at] ^= 1;
    const absl::StatusOr<OpTrace> trace = Read(flipped, 3);
    EXPECT_FALSE(trace.ok() && FirstDifference(*trace, RandomTrace(3))) << "flipped at " << at;
  }
}

TEST(TraceFile, NamesWhatIsWrong) {
  EXPECT_ERROR(Read(Encode({3}), 4), "x.trace.zst: it was recorded with another golden");
  EXPECT_ERROR(Read("{}", 3), "it is not a trace");
  EXPECT_ERROR(Read(Compress("assay-trace 2\n"), 3), "not a trace of this version");
  for (const std::string lines :
       {"step 0 A\ncase 2 x", "step 0 A\ncase -1 x", "case 1 x", "step"}) {
    EXPECT_ERROR(Read(Compress("assay-trace 1\n" + lines + "\n\n1234"), 3), "it is damaged");
  }
}

TEST(TraceFile, HasALimit) {
  const int64_t most = kMaxTraceBytes / 40;
  EXPECT_OK(CheckTraceSize(RandomTrace(1), most));
  EXPECT_ERROR(CheckTraceSize(RandomTrace(1), most + 1), "26843545 positions of this model");
}

TEST(TraceFile, LiesBesideItsGolden) {
  EXPECT_EQ(TracePathOf("a/b.json"), "a/b.trace.zst");
  EXPECT_EQ(TracePathOf("b"), "b.trace.zst");
}

}  // namespace
}  // namespace assay::locate
