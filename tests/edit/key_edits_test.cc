#include "edit/key_edits.h"

#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

absl::StatusOr<Metadata> Edited(const KeyEdits& edits) {
  Metadata metadata = LayeredModel(TensorType::kQ8_0).metadata();
  ASSAY_RETURN_IF_ERROR(ApplyKeyEdits(edits, metadata));
  return metadata;
}

TEST(KeyEdits, SetValuesOfEveryType) {
  const std::vector<std::pair<std::string, Value>> cases = {
      {"u8:255", uint8_t{255}},
      {"i8:-128", int8_t{-128}},
      {"U16: 010 ", uint16_t{10}},
      {"i16:-2", int16_t{-2}},
      {"int:7", uint32_t{7}},
      {"i32:+7", int32_t{7}},
      {"u64:18446744073709551615", UINT64_MAX},
      {"i64:-9223372036854775808", INT64_MIN},
      {"float:1e-5", 1e-5F},
      {"f64:0.1", 0.1},
      {"bool:True", true},
      {"str:u8:1", "u8:1"},
      {"string:", ""},
      {"https://example.com/?a=b", "https://example.com/?a=b"},
      {"u64[]:[18446744073709551615]", Array{std::vector{UINT64_MAX}}},
      {"f32[]:[1, 0.1]", Array{std::vector{1.0F, 0.1F}}},
      {"bool[]:[true, false]", Array{std::vector{true, false}}},
      {"i8[]:[]", Array{std::vector<int8_t>()}},
      {R"(string[]:["a\n", "\u00e9"])", Array{StringArray({"a\n", "é"})}},
      {"u8[][]:[[1], []]",
       Array{std::vector{Array{std::vector<uint8_t>{1}}, Array{std::vector<uint8_t>()}}}},
  };
  for (const auto& [text, value] : cases) {
    ASSERT_OK_AND_ASSIGN(const Metadata metadata, Edited({{"new=" + text}}));
    EXPECT_TRUE(*metadata.Find("new") == value) << text;
  }
}

TEST(KeyEdits, AKeyKeepsItsTypeAndItsPlace) {
  ASSERT_OK_AND_ASSIGN(
      const Metadata metadata,
      Edited({{"toy.block_count=5", "general.name=7", R"(tokenizer.ggml.tokens=["c"])"}}));
  EXPECT_TRUE(metadata.entries()[1] == (Metadata::Entry{"general.name", "7"}));
  EXPECT_TRUE(metadata.entries()[2] == (Metadata::Entry{"toy.block_count", uint32_t{5}}));
  EXPECT_EQ((*metadata.GetStrings("tokenizer.ggml.tokens").value())[0], "c");
}

TEST(KeyEdits, RefuseWhatIsWrongOrAmbiguous) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"new", "not KEY=VALUE"},
      {"=x", "not a key"},
      {"new:u32=1", "not a key"},
      {"new=1", "needs a type"},
      {"new=false", "needs a type"},
      {"new=[1]", "needs a type"},
      {"new=u8:256", "new: '256' is not a value of type u8"},
      {"new=f32:1e39", "not a value of type f32"},
      {"new=f32:1,5", "not a value of type f32"},
      {"new=u8[]:[1, 2.5]", "item 1"},
      {"new=string[]:['a']", "JSON"},
      {"new=u8[][]:[1]", "JSON list"},
      {"new=caf\xe9", "not UTF-8"},
      {"toy.block_count=-1", "not a value of type u32"},
      {"General.Name=x", "spelled general.name"},
      {"general.alignment=u32:48", "power of two"},
      {"general.alignment=u64:64", "must be u32"},
      {"split.count=u16:2", "use split or merge"},
  };
  for (const auto& [word, message] : cases) EXPECT_ERROR(Edited({{word}}), message) << word;
  EXPECT_ERROR(Edited({{"new=a", "new=b"}}), "set twice");
  EXPECT_ERROR(Edited({.removals = {"absent.*"}}), "no key absent.*");
}

TEST(KeyEdits, RemoveByNameOrPattern) {
  ASSERT_OK_AND_ASSIGN(const Metadata metadata,
                       Edited({.removals = {"tokenizer.*", "tokenizer.ggml.*", "general.name"}}));
  ASSERT_EQ(metadata.entries().size(), 2);
  EXPECT_EQ(metadata.entries()[1].key, "toy.block_count");
}

TEST(KeyEdits, TakeFilesAsTheyAreSaved) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const Metadata metadata,
                       Edited({.files = {"list=u8[]:" + dir.Write("list", "\ufeff[1,\r\n2]\r\n")},
                               .chat_template = dir.Write("t.jinja", "\ufeff{{ a }}\r\nb\r\n")}));
  EXPECT_EQ(metadata.GetString("tokenizer.chat_template").value(), "{{ a }}\nb\n");
  EXPECT_THAT(metadata.GetInts("list").value(), testing::ElementsAre(1, 2));
  EXPECT_ERROR(Edited({.chat_template = dir.Write("empty", "\n")}), "is empty");
  EXPECT_ERROR(Edited({.chat_template = dir.Write("c.json", "{}")}), "has no chat_template");
}

TEST(KeyEdits, KeepTheListOfNamedTemplatesTrue) {
  const TempDir dir;
  const auto names = [](const Metadata& metadata) {
    return *metadata.GetStrings("tokenizer.chat_templates").value();
  };
  ASSERT_OK_AND_ASSIGN(Metadata metadata, Edited({{"tokenizer.chat_template.rag=r"}}));
  EXPECT_TRUE(names(metadata) == StringArray({"rag"}));
  const std::string settings = dir.Write("c.JSON", R"({"chat_template": [
      {"name": "default", "template": "d"}, {"name": "tool use", "template": "t"}]})");
  ASSERT_OK(ApplyKeyEdits({.chat_template = settings}, metadata));
  EXPECT_EQ(metadata.GetString("tokenizer.chat_template").value(), "d");
  EXPECT_TRUE(names(metadata) == StringArray({"tool_use"}));
  ASSERT_OK(ApplyKeyEdits({.removals = {"tokenizer.chat_template.tool_use"}}, metadata));
  EXPECT_FALSE(metadata.Has("tokenizer.chat_templates"));
}

}  // namespace
}  // namespace assay
