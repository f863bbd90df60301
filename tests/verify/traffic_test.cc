#include "verify/bench/traffic.h"

#include "absl/strings/match.h"
#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

class TrafficTest : public testing::Test {
 protected:
  void Open(const std::string& kind) {
    meter_ = nullptr;
    const std::string path = dir_.Path(kind + ".gguf");
    ASSERT_OK(RandomModel(kind, {.width = 64, .hidden = 32}, 1).Save(path));
    ASSERT_OK_AND_ASSIGN(session_, Session::Open({.model = path, .device = "cpu"}));
    ASSERT_OK_AND_ASSIGN(meter_, TrafficMeter::Create(*session_));
  }

  int64_t Caches(int position) const { return meter_->At(position).value().caches; }

  const TempDir dir_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<TrafficMeter> meter_;
};

TEST_F(TrafficTest, WeightsAreTheMatricesOneRowOfATableAndTheRoutedExperts) {
  for (const std::string kind : {"qwen3moe", "mixtral", "gemma4"}) {
    Open(kind);
    const GgufReader& file = session_->file();
    const ExpertStore* store = session_->model().value()->experts();
    Traffic expected;
    for (const TensorInfo& tensor : file.tensors()) {
      const bool table = absl::StrContains(tensor.name, "token_embd");
      const bool tied = tensor.name == "token_embd.weight" && !file.FindTensor("output.weight");
      if (table) expected.weights += tensor.row_bytes();
      if (tensor.shape.size() == 2 && (tied || !table)) expected.weights += tensor.bytes();
      if (tensor.shape.size() == 3) {
        expected.experts += tensor.bytes() / store->sizes().experts * store->sizes().slots;
      }
    }
    ASSERT_OK_AND_ASSIGN(const Traffic found, meter_->At(100));
    EXPECT_EQ(found.weights, expected.weights) << kind;
    EXPECT_EQ(found.experts, expected.experts) << kind;
  }
}

TEST_F(TrafficTest, PlainAttentionReadsItsWholeCache) {
  Open("qwen3moe");
  ASSERT_OK_AND_ASSIGN(const auto context, session_->NewContext(256));
  ASSERT_OK(context->Predict(std::vector<int32_t>(256)));
  EXPECT_EQ(Caches(255), context->cache_bytes());
}

TEST_F(TrafficTest, WindowsAndIndexersSlowTheGrowthOfWhatIsRead) {
  for (const std::string kind : {"gemma4", "deepseek4"}) {
    Open(kind);
    EXPECT_GT(Caches(8191), Caches(4095)) << kind;
    EXPECT_LT(Caches(8191) - Caches(4095), Caches(4095)) << kind;
  }
}

}  // namespace
}  // namespace assay
