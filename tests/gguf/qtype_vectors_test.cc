// Types 100 to 107 against what lucebox's own code decodes and accepts.

#include <bit>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "base/json.h"
#include "gguf/mix_tables.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "tests/support/files.h"
#include "tests/support/mix_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

class QtypeVectors : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_SHARED("vectors/qtype-105-106"); }

  static std::string Sample(const std::string& name) {
    return SharedPath("vectors/qtype-105-106/" + name);
  }
  static Json Cases(const std::string& name) {
    return Json::parse(Contents(Sample(name)))["cases"];
  }
  static std::string Unhex(const Json& text) {
    return absl::HexStringToBytes(text.get<std::string>());
  }

  static MixCodebooks CodebooksOf(const Json& item) {
    MixCodebooks codebooks = {static_cast<MixCodebooks::Mode>(item["mode"].get<int>())};
    for (size_t book = 0; book < 2; ++book) {
      for (size_t code = 0; code < item["codebooks"][book].size(); ++code) {
        codebooks.levels[book][code] =
            std::stoi(item["codebooks"][book][code].get<std::string>(), nullptr, 16);
      }
    }
    return codebooks;
  }

  static void ExpectBlocks(const std::string& file, TensorType type) {
    int blocks = 0;
    for (const Json& item : Cases(file)) {
      TensorInfo tensor = {"t", type, {32}};
      if (IsMix(type)) tensor.codebooks = {CodebooksOf(item)};
      for (size_t i = 0; i < item["blocks"].size(); ++i, ++blocks) {
        const std::string block = Unhex(item["blocks"][i]);
        ASSERT_EQ(std::ssize(block), tensor.bytes());
        float values[32];
        Decode(tensor, 0, reinterpret_cast<const std::byte*>(block.data()), values);
        std::string bits;
        for (const float value : values)
          bits += absl::StrFormat("%08x", std::bit_cast<uint32_t>(value));
        ASSERT_EQ(bits, item["expected"][i].get<std::string>())
            << file << ": " << item["name"] << ", block " << i;
      }
    }
    EXPECT_GE(blocks, 128) << file;
  }

  static std::string AllValues(const GgufReader& model) {
    std::string bytes;
    for (size_t i = 0; i < model.tensors().size(); ++i) {
      std::vector<float> values(model.tensors()[i].elements());
      Decode(model.tensors()[i], 0, model.TensorBytes(i).value().data(), values);
      bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    }
    return bytes;
  }

  const TempDir dir_;
};

TEST_F(QtypeVectors, BlocksDecodeToTheSameBits) {
  for (uint32_t id = 100; id <= 106; ++id) {
    ExpectBlocks(absl::StrCat("type-", id, ".json"), static_cast<TensorType>(id));
  }
  ExpectBlocks("type-107.json", ParseReading("plain").value());
  ExpectBlocks("type-107-signed.json", ParseReading("Signed").value());
  ExpectBlocks("type-107-affine.json", ParseReading("AFFINE").value());
}

TEST_F(QtypeVectors, FilesDecodeToTheSameBitsBeforeAndAfterARewrite) {
  for (const std::string name : {"tiny-mix", "tiny-tables", "tiny-loose"}) {
    const std::string expected =
        Contents(Sample((name == "tiny-mix" ? name : "tiny-tables") + ".expected.f32"));
    ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(Sample(name + ".gguf")));
    EXPECT_TRUE(AllValues(*model) == expected) << name;
    EXPECT_EQ(model->files().size(), name == "tiny-loose" ? 4U : 1U);
    ASSERT_OK(WriteGguf(*model, dir_.Path(name)));
    ASSERT_OK_AND_ASSIGN(const auto copy, GgufReader::Open(dir_.Path(name)));
    EXPECT_TRUE(AllValues(*copy) == expected) << name;
  }
  EXPECT_TRUE(Contents(dir_.Path("tiny-mix")) == Contents(Sample("tiny-mix.gguf")));
}

// The sample's entries are in reverse order, so its tensors reversed must give its very bytes.
TEST_F(QtypeVectors, OurTablesAreThoseThatLuceboxLoaded) {
  ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(Sample("tiny-tables.gguf")));
  Metadata ours;
  const std::vector<TensorInfo> reversed(model->tensors().rbegin(), model->tensors().rend());
  ASSERT_OK(SetMixTables(reversed, MixScope::Of(model->metadata()), ours));
  ASSERT_EQ(ours.entries().size(), 3U);
  for (const auto& [key, table] : ours.entries()) {
    EXPECT_TRUE(table == *model->metadata().Find(key)) << key;
  }
}

TEST_F(QtypeVectors, DamagedTablesGetLuceboxsVerdicts) {
  ASSERT_OK_AND_ASSIGN(const auto whole, GgufReader::Open(Sample("tiny-loose.gguf")));
  const Json cases = Cases("table-cases.json");
  ASSERT_GT(cases.size(), 60U);
  for (const Json& item : cases) {
    const std::string name = item["name"];
    SCOPED_TRACE(name);
    for (const std::string& path : whole->files()) {
      dir_.Write(std::filesystem::path(path).filename(), Contents(path));
    }
    const std::string table = "tiny-loose.gguf." + item["table"].get<std::string>() + ".bin";
    std::filesystem::remove(dir_.Path(table));
    if (!item["blob"].is_null()) dir_.Write(table, Unhex(item["blob"]));
    const auto model = GgufReader::Open(dir_.Path("tiny-loose.gguf"));
    ASSERT_EQ(model.ok(), item["lucebox_accepts"].get<bool>()) << model.status();
    if (!model.ok()) {
      EXPECT_ERROR(model, item["table"].get<std::string>());
    } else if (!name.ends_with("nan")) {
      ExpectSameTensors(*whole, **model);
    }
  }
}

}  // namespace
}  // namespace assay
