#include "gguf/reader.h"

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "gguf/format.h"
#include "gguf/serialize.h"
#include "tests/gguf/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(GgufReader, EveryCutBeforeTheLastWeightIsCalledTruncated) {
  const TempDir dir;
  Random random(3);
  MemorySource model = RandomContainer(random);
  model.mutable_metadata().Remove("general.alignment");
  model.AddF32("last", {8}, random.Normals(8));
  const std::string path = dir.Path("model");
  ASSERT_OK(WriteGguf(model, path));
  for (size_t size = std::filesystem::file_size(path) - 1; size > 0; --size) {
    std::filesystem::resize_file(path, size);
    EXPECT_ERROR(GgufReader::Open(path), "truncated") << size;
  }
}

TEST(GgufReader, AFlippedBitGivesAnErrorOrReadableTensors) {
  const TempDir dir;
  Random random(4);
  int refused = 0;
  for (int round = 0; round < 10; ++round) {
    ASSERT_OK(WriteGguf(RandomContainer(random), dir.Path("clean")));
    const std::string clean = Contents(dir.Path("clean"));
    for (int trial = 0; trial < 100; ++trial) {
      std::string damaged = clean;
      char& byte = damaged[random.Bits() % std::min<size_t>(clean.size(), 600)];
      byte = static_cast<char>(byte ^ (1 << random.Int(0, 7)));
      const auto read = GgufReader::Open(dir.Write(absl::StrCat(round, "-", trial), damaged));
      refused += read.ok() ? 0 : 1;
      for (size_t i = 0; read.ok() && i < (*read)->tensors().size(); ++i) {
        if (FindType((*read)->tensors()[i].type) != nullptr) ReadTensor(**read, i);
      }
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(GgufReader, SaysWhatAWrongFileIs) {
  const TempDir dir;
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {std::string(100, '\0'), "unfinished download"},
      {"\xef\xbb\xbf\r\n<!doctype html>", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\n", "LFS"},
      {"PK\x03\x04", "PyTorch"},
      {std::string("<\0\0\0\0\0\0\0{\"a\"", 12), "safetensors"},
      {"\x1f\x8b\x08", "gzip"},
      {"BZh91AY", "bzip2"},
      {"model.gguf" + std::string(247, '\0') + "ustar", "tar archive"},
      {std::string("\xff\xfeG\0G\0U\0F\0", 10), "saved as text"},
      {"HTTP/2 200\r\n\r\nGGUF", "HTTP response"},
      {"../../blobs/0123", "without its target"},
      {"Entry not found", "starts with \"Entry not found\""},
      {std::string("GGUF\1\0\0\0", 8), "version 1"},
  };
  for (const auto& [contents, cause] : cases) {
    EXPECT_ERROR(GgufReader::Open(dir.Write("file", contents)), cause);
  }
  EXPECT_ERROR(GgufReader::Open(dir.path()), "is a folder");
}

TEST(GgufReader, NamesAnAccidentThatBefellTheWholeFile) {
  const TempDir dir;
  Random random(5);
  for (const char* text : {"one line", "two\nlines"}) {
    MemorySource model;
    model.mutable_metadata().Set("first", text);
    model.mutable_metadata().Set("second", std::vector<std::string>(99, "token"));
    model.AddF32("weights", {4096}, random.Normals(4096));
    ASSERT_OK(WriteGguf(model, dir.Path("clean")));
    const std::string clean = Contents(dir.Path("clean"));
    EXPECT_ERROR(GgufReader::Open(dir.Write("crlf", absl::StrReplaceAll(clean, {{"\n", "\r\n"}}))),
                 "copied as text");
    std::string decoded;
    for (const char c : clean) decoded += (c & 0x80) == 0 ? std::string(1, c) : "\xef\xbf\xbd";
    EXPECT_ERROR(GgufReader::Open(dir.Write("utf8", decoded)), "saved as UTF-8");
    EXPECT_ERROR(
        GgufReader::Open(dir.Write("zeros", clean.substr(0, 300) + std::string(9000, '\0'))),
        "unfinished download");
    EXPECT_ERROR(GgufReader::Open(dir.Write("m.gguf.part1of2", clean.substr(0, 9000))),
                 "join the pieces");
  }
}

TEST(GgufReader, SizesAForksTypeOnlyWhereTheOffsetsAgree) {
  const TempDir dir;
  Random random(6);
  // Three rows of IQ4_KS, each a 4-byte scale and two blocks of 136.
  constexpr int64_t kBytes = 3 * (4 + 2 * 136);
  const auto file = [&](std::vector<int64_t> offsets, int64_t data_bytes) {
    const std::vector<TensorInfo> tensors = {{"a", TensorType{144}, {512, 3}},
                                             {"b", TensorType{144}, {512, 3}}};
    std::string bytes = SerializeHeader({}, tensors, offsets, /*big_endian=*/false);
    bytes.resize(AlignUp(std::ssize(bytes), 32));
    for (int64_t i = 0; i < data_bytes; ++i) bytes += static_cast<char>(random.Bits());
    return dir.Write("model", bytes);
  };
  ASSERT_OK_AND_ASSIGN(auto model, GgufReader::Open(file({0, 832}, 832 + 832)));
  EXPECT_EQ(TypeName(model->tensors()[0].type), "IQ4_KS");
  EXPECT_TRUE(model->location(1).exact);
  EXPECT_EQ(model->location(1).bytes, kBytes);
  std::string stored(kBytes, ' ');
  ASSERT_OK(model->ReadStored(1, 0, std::as_writable_bytes(std::span(stored))));
  EXPECT_EQ(stored, Contents(dir.Path("model")).substr(model->location(1).offset, kBytes));
  EXPECT_ERROR(model->ReadStored(1, 1, std::as_writable_bytes(std::span(stored))), "has 828 bytes");

  EXPECT_ERROR(GgufReader::Open(file({0, 832}, 832 + 800)), "truncated");
  for (const int64_t room : {416, 1024}) {
    ASSERT_OK_AND_ASSIGN(model, GgufReader::Open(file({0, room}, 2 * room)));
    for (const size_t tensor : {0, 1}) {
      EXPECT_FALSE(model->location(tensor).exact);
      EXPECT_EQ(model->location(tensor).bytes, room);
    }
  }
}

class SplitSet : public testing::Test {
 protected:
  std::string Part(int number) const {
    return dir_.Path(absl::StrFormat("m-%05d-of-00002.gguf", number));
  }

  void Write(int number, const std::string& tensor, int32_t total = 2) const {
    MemorySource part;
    if (number == 1) part.mutable_metadata().Set("general.name", "whole");
    part.mutable_metadata().Set("split.no", static_cast<uint16_t>(number - 1));
    part.mutable_metadata().Set("split.count", uint16_t{2});
    part.mutable_metadata().Set("split.tensors.count", total);
    part.AddF32(tensor, {1}, std::vector{static_cast<float>(number)});
    ASSERT_OK(WriteGguf(part, Part(number)));
  }

  TempDir dir_;
};

TEST_F(SplitSet, AnyPartOpensTheWhole) {
  Write(1, "a");
  Write(2, "b");
  for (const int number : {1, 2}) {
    ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(Part(number)));
    EXPECT_THAT(model->files(), testing::ElementsAre(Part(1), Part(2)));
    ASSERT_EQ(model->metadata().entries().size(), 1);
    EXPECT_EQ(model->metadata().GetString("general.name").value(), "whole");
    float value = 0;
    ASSERT_OK(model->ReadRows(1, 0, std::as_writable_bytes(std::span(&value, 1))));
    EXPECT_EQ(value, 2);
  }
}

TEST_F(SplitSet, FaultsNameThePart) {
  Write(1, "a");
  EXPECT_ERROR(GgufReader::Open(Part(1)), "part 2 of 2");
  EXPECT_OK(GgufReader::OpenPart(Part(1)));
  Write(2, "a");
  EXPECT_ERROR(GgufReader::Open(Part(1)), "duplicate tensor name a");
  Write(2, "b", 7);
  EXPECT_ERROR(GgufReader::Open(Part(1)), "is not part 2 of 2 of the same model");
  Write(1, "a", 7);
  EXPECT_ERROR(GgufReader::Open(Part(1)), "should hold 7 tensors");
  EXPECT_ERROR(GgufReader::Open(dir_.Write("renamed.gguf", Contents(Part(1)))), "must end in");
}

}  // namespace
}  // namespace assay
