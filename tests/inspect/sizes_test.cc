// The reports that come from a header alone: layout, bits and memory.

#include "base/random.h"
#include "inspect/bits.h"
#include "inspect/layout.h"
#include "inspect/memory.h"
#include "tests/inspect/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(Layout, CoversEveryByteOnce) {
  const TempDir dir;
  Random random(1);
  for (int trial = 0; trial < 20; ++trial) {
    MemorySource model;
    model.mutable_metadata().Set("general.alignment", uint32_t{8} << random.Int(0, 9));
    for (int64_t i = random.Int(0, 5); i > 0; --i) {
      const int64_t count = random.Int(0, 40);
      model.AddF32(absl::StrCat("t", i), {count}, random.Normals(count));
    }
    const Input input = Save(model, dir);
    int64_t end = 0;
    for (const Region& region : Regions(input.index())) {
      ASSERT_EQ(region.offset, end);
      ASSERT_EQ(region.unused, 0);
      end = region.end() + region.padding;
    }
    EXPECT_EQ(end, Contents(dir.Path("model.gguf")).size());
  }
}

TEST(Bits, AreWeightedOverARoleOrALayer) {
  const TempDir dir;
  MemorySource model = ToyModel("blk.3.ffn_up");
  model.Add({"blk.3.ffn_up.weight", TensorType::kQ8_0, {256, 32}},
            std::vector<std::byte>(34 * 256));
  const Input input = Save(model, dir);
  const Table roles = BitsByRole(input.index());
  EXPECT_EQ(At(roles, 0, "role").text, "token_embd+output");
  EXPECT_EQ(At(roles, 2, "role").text, "ffn_up");
  EXPECT_EQ(At(roles, 2, "types").text, "F32, Q8_0");
  EXPECT_DOUBLE_EQ(RealAt(roles, 2, "bits_per_weight"), (3 * 32 + 8.5) / 4);
  const Table layers = BitsByLayer(input.index());
  EXPECT_EQ(IntegerAt(layers, 4, "layer"), 3);
  EXPECT_DOUBLE_EQ(RealAt(layers, 4, "bits_per_weight"), (17 * 32 + 32 * 8.5) / 49);
}

// -1 if the report has no such cache.
int64_t CacheBytes(const MemorySource& model, const std::string& type, int64_t context) {
  const TempDir dir;
  const Table caches = MemoryReport(Save(model, dir).index(), context).value().back();
  for (size_t row = 0; row < caches.rows.size(); ++row) {
    if (At(caches, row, "type").text == type || At(caches, row, "program").text == type) {
      return IntegerAt(caches, row, "cache_bytes");
    }
  }
  return -1;
}

TEST(Memory, CountsEachProgramsCache) {
  MemorySource model = ToyModel("blk.3.attn_output");
  EXPECT_EQ(CacheBytes(model, "f16", 0),
            3 * 1024 * 2 * 128 * 2);  // The last layer does not attend.
  model.Add({"blk.3.attn_output.weight", TensorType::kQ4_K, {256, 2}}, std::vector<std::byte>(288));
  EXPECT_EQ(CacheBytes(model, "q8_0", 256), 4 * 256 * 2 * 4 * 34);
  EXPECT_EQ(CacheBytes(model, "Assay", 10), 10 * 2 * (3 * (8 + 4 * 64) + 8 + 3 * 64));
  model.mutable_metadata().Set("toy.attention.key_length", uint32_t{80});
  EXPECT_EQ(CacheBytes(model, "q8_0", 256), -1);
}

TEST(Memory, KnowsSlidingSharedAndLatentCaches) {
  MemorySource model = ToyModel();
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("toy.attention.head_count_kv", std::vector<int32_t>{1, 2, 0, 4});
  metadata.Set("toy.attention.shared_kv_layers", uint32_t{1});
  metadata.Set("toy.attention.sliding_window", uint32_t{128});
  metadata.Set("toy.attention.sliding_window_pattern", std::vector<bool>{true, false, false, true});
  metadata.Set("toy.attention.key_length_swa", uint32_t{32});
  EXPECT_EQ(CacheBytes(model, "f32", 4096), 4 * (768 * (32 + 64) + 4096 * 2 * 128));
  metadata.Set("toy.attention.key_length_mla", uint32_t{16});
  EXPECT_EQ(CacheBytes(model, "f32", 4096), 4 * (768 * 32 + 4096 * 2 * 64));

  const TempDir dir;
  metadata.Set("toy.attention.head_count_kv", std::vector<int32_t>{1});
  EXPECT_ERROR(MemoryReport(Save(model, dir).index(), 0), "1 entries for 3 layers");
}

TEST(Memory, AssayKeepsARingBehindAWindow) {
  MemorySource model = ToyModel();
  model.mutable_metadata().Set("toy.attention.sliding_window", uint32_t{100});
  EXPECT_EQ(CacheBytes(model, "Assay", 8192), 4 * (2176 + 128) * 2 * (8 + 4 * 64));
  EXPECT_EQ(CacheBytes(model, "f16", 8192), 4 * 8192 * 2 * 128 * 2);
}

TEST(Memory, KnowsTheCompressedCachesOfDeepSeek4) {
  MemorySource model = ToyModel();
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("general.architecture", "deepseek4");
  metadata.Set("deepseek4.block_count", uint32_t{4});
  metadata.Set("deepseek4.nextn_predict_layers", uint32_t{1});  // But the last is no such layer.
  metadata.Set("deepseek4.attention.key_length", uint32_t{512});
  metadata.Set("deepseek4.attention.indexer.key_length", uint32_t{128});
  metadata.Set("deepseek4.attention.sliding_window", uint32_t{128});
  metadata.Set("deepseek4.attention.compress_ratios", std::vector<int32_t>{0, 0, 4, 128, 0});
  constexpr int64_t kPending = 4 * (8 * 4 * 640 + 128 * 2 * 512);
  EXPECT_EQ(CacheBytes(model, "f16", 65536),
            2 * (4 * 768 * 512 + 16384 * 640 + 512 * 512) + kPending);
  EXPECT_EQ(CacheBytes(model, "Assay", 65536), (4 * 2176 + 16384 + 512) * 1028 + 16384 * 260 +
                                                   kPending + 256 * 4 * (4 * 640 + 2 * 512));
}

}  // namespace
}  // namespace assay
