#include "absl/strings/str_replace.h"
#include "tests/inspect/toy_model.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Hashing : public testing::Test {
 protected:
  std::string Write(const std::string& name,
                    const std::vector<std::pair<std::string, std::string>>& tensors) {
    MemorySource model;
    for (const auto& [tensor, bytes] : tensors) {
      model.Add({tensor, TensorType::kI8, {std::ssize(bytes)}}, std::as_bytes(std::span(bytes)));
    }
    EXPECT_OK(WriteGguf(model, dir_.Path(name)));
    return dir_.Path(name);
  }

  static std::string Manifest(const std::string& path) {
    return RunTool("gguf-inspect", {"hash", "--all", "--uuid", path}).out;
  }

  ToolResult Verify(const std::string& path, const std::string& manifest) {
    return RunTool("gguf-inspect", {"hash", "--check", dir_.Write("manifest", manifest), path});
  }

  const TempDir dir_;
};

// The SHA digests of "abc" are FIPS 180's, and the UUID is from Python's uuid.uuid5().
TEST_F(Hashing, GivesPublishedDigestsOfTheTensorsJoined) {
  const std::string path = Write("m", {{"x", "a"}, {"empty", ""}, {"y", "bc"}});
  const std::string manifest = Manifest(path);
  EXPECT_THAT(manifest, HasSubstr("xxh64     ef46db3751d8e999  " + path + ":empty\n"));
  EXPECT_TRUE(manifest.ends_with(absl::StrReplaceAll(
      "xxh64     44bc2cf5ad770999  @\n"
      "sha1      a9993e364706816aba3e25717850c26c9cd0d89d  @\n"
      "sha256    ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  @\n"
      "uuid      9f2200fc-45e8-5a39-9535-c3ea5c0e0cef  @\n",
      {{"@", path}})))
      << manifest;
}

TEST_F(Hashing, AManifestHoldsHoweverItWasSavedOrTheFileMoved) {
  const std::vector<std::pair<std::string, std::string>> tensors = {{"a:b c", "1"}, {"\x1b", "2"}};
  const std::string manifest = Manifest(Write("my: model", tensors));
  const std::string moved = Write("renamed", tensors);
  for (const std::string& saved :
       {manifest, "\xef\xbb\xbf" + absl::StrReplaceAll(manifest, {{"\n", " \r\n\r\n"}}),
        absl::StrReplaceAll(manifest, {{"sha256", "SHA256"}, {"\n", "\r"}})}) {
    const ToolResult result = Verify(moved, saved);
    EXPECT_EQ(result.exit_code, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(":\\x1b  -  Ok\n"));
  }
  const std::string both = manifest + Manifest(Write("other", {{"a:b c", "3"}}));
  EXPECT_EQ(Verify(dir_.Path("./other"), both).exit_code, 0);
  EXPECT_THAT(Verify(moved, both).err, HasSubstr("covers 2 files"));
}

TEST_F(Hashing, AChangedOrLostTensorFails) {
  const std::string manifest = Manifest(Write("m", {{"x", "1"}, {"y", "2"}, {"z", "3"}}));
  const ToolResult result = Verify(Write("m", {{"x", "1"}, {"y", "0"}}), manifest);
  EXPECT_EQ(result.exit_code, 1);
  for (const char* line :
       {":x  -  Ok", ":y  -  Mismatch", ":z  -  Missing From File", " - Failure\n"}) {
    EXPECT_THAT(result.out, HasSubstr(line));
  }
  EXPECT_THAT(Verify(dir_.Path("m"), "\n").err, HasSubstr("no hashes"));
  EXPECT_THAT(Verify(dir_.Path("m"), "\nsha1 abc m").err, HasSubstr("line 2: abc is not a whole"));
}

}  // namespace
}  // namespace assay
