#include "gguf/mix_tables.h"

#include "gguf/reader.h"
#include "gguf/writer.h"
#include "kernels/decode.h"
#include "tests/support/files.h"
#include "tests/support/mix_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

class MixTables : public testing::Test {
 protected:
  // Writes the model with these keys just as they are.
  void WriteWithKeys(const MemorySource& model, const Metadata& keys) {
    ASSERT_OK_AND_ASSIGN(
        const auto writer,
        GgufWriter::Create(path_, keys, model.tensors(), {.force = true}, {.keep_tables = true}));
    for (size_t i = 0; i < model.tensors().size(); ++i) {
      ASSERT_OK(writer->WriteRows(i, 0, ReadTensor(model, i)));
    }
    ASSERT_OK(writer->Finish());
  }

  static Metadata KeysWithTables(const MemorySource& model) {
    return FileMetadata(model.metadata(), model.tensors(), std::nullopt).value();
  }

  static std::string TableBytes(const Metadata& keys, const std::string& key) {
    const auto& bytes = std::get<std::vector<uint8_t>>(std::get<Array>(*keys.Find(key)).items);
    return {bytes.begin(), bytes.end()};
  }

  const TempDir dir_;
  const std::string path_ = dir_.Path("model.gguf");
  Random random_{1};
};

TEST_F(MixTables, CodebooksComeBackUnderEachArchitecturesPrefix) {
  for (const std::string architecture : {"deepseek4", "qwen3moe", "llama"}) {
    MemorySource model = RandomMixModel(random_.Bits(), architecture, 4);
    if (architecture != kLuceboxArchitecture) {
      AddRandomBlocks({"blk.1.ffn_gate_up_exps.weight", kQ2_1_MIX, {96, 2, 5}}, random_, model);
      AddRandomBlocks({"blk.0.attn_q.weight", kQ3_1_MIX, {128, 2}}, random_, model);
    }
    ASSERT_OK(WriteGguf(model, path_));
    ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(path_));
    ExpectSameTensors(model, *file);
    EXPECT_TRUE(file->metadata().Has(architecture + ".p4mix.sidecar"));
    EXPECT_EQ(file->metadata().Has("geoquant.dmix2.sidecar"), architecture != kLuceboxArchitecture);
  }
}

// The published MIX model has 28 down tensors of type 105, and 101 tensors of type 106.
TEST_F(MixTables, HaveThePublishedModelsSizes) {
  std::vector<TensorInfo> tensors;
  for (int layer = 0; layer < 43; ++layer) {
    for (const std::string matrix : {"gate", "up", "down"}) {
      tensors.push_back({absl::StrCat("blk.", layer, ".ffn_", matrix, "_exps.weight"),
                         matrix == "down" && layer < 28 ? kQ3_1_MIX : kQ2_1_MIX,
                         {4096, 2048, 256},
                         std::vector<MixCodebooks>(256)});
    }
  }
  Metadata keys;
  ASSERT_OK(SetMixTables(tensors, {"deepseek4", 43}, keys));
  EXPECT_EQ(TableBytes(keys, "deepseek4.p4mix.sidecar").size(), 244'400U);
  EXPECT_EQ(TableBytes(keys, "deepseek4.gumix.sidecar").size(), 442'396U);
}

TEST_F(MixTables, Dmix2HasTheForksLayout) {
  MemorySource model;
  model.Add(
      {"w", kQ2_1_MIX, {128, 1}, {{MixCodebooks::Mode::kAdaptive, {{1, 2, 3, 4}, {5, 6, 7, 8}}}}},
      std::vector<std::byte>(40));
  using namespace std::string_literals;
  const std::string table =
      "DMX2s1\0\0\1\0\0\0\0\0\0\0"
      "\1\0\0\0w\x6a\0\0\0\2\0\0\0\4\0\0\0\1\0\0\0\1\0\2\0\3\0\4\0\5\0\6\0\7\0\x8\0"s;
  EXPECT_EQ(TableBytes(KeysWithTables(model), "geoquant.dmix2.sidecar"), table);
  const auto find = [&](const std::string& /*name*/) { return model.tensors().data(); };
  EXPECT_OK(ParseMixTable(MixTable::kDmix2, table, {}, find));
  EXPECT_ERROR(ParseMixTable(MixTable::kDmix2, table + "x", {}, find), "bytes follow");
}

TEST_F(MixTables, AStaleTableNeverPassesThrough) {
  const MemorySource old = RandomMixModel(1);
  MemorySource fresh = RandomMixModel(2, "qwen3moe");
  const Metadata old_keys = KeysWithTables(old);
  for (const auto& [key, value] : old_keys.entries()) {
    if (IsMixTableKey(key)) fresh.mutable_metadata().Set(key, value);
  }
  fresh.mutable_metadata().Set("qwen3moe.gumix.sidecar", "junk");
  ASSERT_OK(WriteGguf(fresh, path_));
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(path_));
  ExpectSameTensors(fresh, *file);
  for (const auto& [key, value] : file->metadata().entries()) {
    EXPECT_FALSE(key.starts_with("deepseek4")) << key;
  }
}

TEST_F(MixTables, ATensorWithoutItsTableIsAnError) {
  const MemorySource model = RandomMixModel(1);
  Metadata keys = KeysWithTables(model);
  keys.Remove("deepseek4.p4mix.sidecar");
  WriteWithKeys(model, keys);
  EXPECT_ERROR(GgufReader::Open(path_), "blk.0.ffn_down_exps.weight has type 105");
  EXPECT_ERROR(GgufReader::Open(path_), "no file " + path_ + ".p4mix.bin");

  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(path_, {.allow_table_faults = true}));
  for (size_t i = 0; i < file->tensors().size(); ++i) {
    const TensorInfo& tensor = file->tensors()[i];
    const bool orphan = tensor.type == kQ3_1_MIX && tensor.shape.size() == 3;
    EXPECT_EQ(file->index().TableFault(i).ok(), !orphan);
    EXPECT_EQ(CanDecode(tensor), !orphan);
  }
  EXPECT_ERROR(WriteGguf(*file, dir_.Path("copy.gguf")), "needs 3 pairs of codebooks, but has 0");
}

TEST_F(MixTables, AnEmbeddedTableWinsEvenIfItIsBroken) {
  const MemorySource model = RandomMixModel(1);
  const std::string key = "deepseek4.gumix.sidecar";
  Metadata keys = KeysWithTables(model);
  const std::string loose = dir_.Write("model.gguf.gumix.bin", TableBytes(keys, key));
  keys.Set(key, std::vector<uint8_t>(20));
  WriteWithKeys(model, keys);
  EXPECT_ERROR(GgufReader::Open(path_), key + " is damaged");
  keys.Set(key, std::vector<int8_t>(20));
  WriteWithKeys(model, keys);
  EXPECT_ERROR(GgufReader::Open(path_), "must be u8[]");
  keys.Remove(key);
  WriteWithKeys(model, keys);
  ASSERT_OK_AND_ASSIGN(const auto file, GgufReader::Open(path_));
  ExpectSameTensors(model, *file);
  EXPECT_THAT(file->files(), testing::ElementsAre(path_, loose));
}

TEST_F(MixTables, CodebooksMayArriveAfterTheRows) {
  const MemorySource model = RandomMixModel(1);
  std::vector<TensorInfo> blank(model.tensors().begin(), model.tensors().end());
  for (TensorInfo& tensor : blank) std::ranges::fill(tensor.codebooks, MixCodebooks{});
  ASSERT_OK_AND_ASSIGN(const auto writer, GgufWriter::Create(path_, model.metadata(), blank));
  for (size_t i = 0; i < blank.size(); ++i) {
    ASSERT_OK(writer->WriteRows(i, 0, ReadTensor(model, i)));
    ASSERT_OK(writer->SetCodebooks(i, model.tensors()[i].codebooks));
  }
  ASSERT_OK(writer->Finish());
  ExpectSameTensors(model, *GgufReader::Open(path_).value());
}

TEST_F(MixTables, OnlyTensorsWithAPlaceInATableMayBeMixed) {
  const auto check = [](const char* architecture, const char* matrix, TensorType type,
                        std::vector<int64_t> shape) {
    return CheckMixTensor(architecture,
                          {absl::StrCat("blk.2.", matrix, ".weight"), type, std::move(shape)});
  };
  EXPECT_OK(check("deepseek4", "ffn_down_exps", kQ3_1_MIX, {96, 4, 3}));
  EXPECT_OK(check("deepseek4", "ffn_up_exps", kQ2_1_MIX, {128, 4, 3}));
  EXPECT_OK(check("deepseek4", "attn_q_b", kQ3_1_MIX, {32, 4}));
  EXPECT_OK(check("qwen3moe", "ffn_down_exps", kQ2_1_MIX, {96, 4, 3}));
  EXPECT_ERROR(check("deepseek4", "ffn_down_exps", kQ2_1_MIX, {96, 4, 3}), "multiple of 128");
  EXPECT_ERROR(check("deepseek4", "attn_kv", kQ2_1_MIX, {96, 4}), "multiple of 128");
  EXPECT_ERROR(check("qwen3moe", "ffn_down_exps", kQ3_1_MIX, {48, 4, 3}), "multiple of 32");
  EXPECT_ERROR(check("deepseek4", "ffn_up_exps", kQ3_1_MIX, {128, 4, 3}), "down experts");
  EXPECT_ERROR(check("deepseek4", "ffn_up_shexp", kQ2_1_MIX, {128, 4}), "experts and attention");
  EXPECT_ERROR(check("deepseek4", "ffn_gate_up_exps", kQ2_1_MIX, {128, 4, 3}), "only for");
  EXPECT_ERROR(check("deepseek4", "attn_kv", kQ2_1_MIX, {128, 4, 2}), "shape");
  EXPECT_ERROR(check("llama", "attn_q", kQ2_1_MIX, {128, 4}), "only for experts");
  EXPECT_ERROR(check("llama", "ffn_up_exps", kQ2_1_MIX, {128, 1, 65537}), "shape");

  MemorySource model = RandomMixModel(1);
  model.mutable_metadata().Set("deepseek4.block_count", uint32_t{2});
  EXPECT_ERROR(WriteGguf(model, path_), "the model has 2 layers");
}

TEST_F(MixTables, DecodingFromAnyBlockUsesEachExpertsCodebooks) {
  const MemorySource model = RandomMixModel(1);
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const TensorInfo& tensor = model.tensors()[i];
    if (!IsMix(tensor.type)) continue;
    const std::vector<std::byte> blocks = ReadTensor(model, i);
    const int64_t first = 32 * random_.Int(0, 15);
    std::vector<float> values(tensor.elements() - first);
    Decode(tensor, first, &blocks[RowBytes(tensor.type, first)], values);
    for (int64_t at = first; at < tensor.elements(); at += 32) {
      float block[32];
      Decode(tensor.type, tensor.codebooks[at / (tensor.shape[0] * tensor.shape[1])],
             &blocks[RowBytes(tensor.type, at)], block);
      ASSERT_TRUE(std::ranges::equal(block, std::span(values).subspan(at - first, 32)));
    }
  }
}

TEST_F(MixTables, AReadingOfType107IsNeverStored) {
  MemorySource model;
  AddRandomBlocks({"w", kQ2_0_ROCM, {64, 2}}, random_, model);
  ASSERT_OK(WriteGguf(model, path_));
  ASSERT_OK_AND_ASSIGN(const auto affine, GgufReader::Open(path_, {.reading = "affine"}));
  EXPECT_EQ(affine->tensors()[0].type, kQ2_0_ROCM_AFFINE);
  ASSERT_OK(WriteGguf(*affine, dir_.Path("copy.gguf")));
  EXPECT_EQ(Contents(dir_.Path("copy.gguf")), Contents(path_));
  EXPECT_ERROR(GgufReader::Open(path_, {.reading = "fp2"}), "signed, plain or affine");

  std::string forged = Contents(path_);
  forged[affine->parts()[0].header_end - 10] = 2;  // The third byte of the type.
  EXPECT_ERROR(GgufReader::Open(dir_.Write("forged.gguf", forged)), "has type 131179");
}

}  // namespace
}  // namespace assay
