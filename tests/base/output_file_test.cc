#include "base/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/random.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

TEST(OutputFile, HasNoNameUntilPublished) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(dir.Path("out"), {}));
  ASSERT_OK(file.Append("ab"));
  ASSERT_OK(file.Append("c"));
  EXPECT_FALSE(Exists(dir.Path("out")));
  ASSERT_OK(file.Publish());
  EXPECT_EQ(Contents(dir.Path("out")), "abc");
}

TEST(OutputFile, ReplacesOnlyWithForce) {
  const TempDir dir;
  const std::string path = dir.Write("out", "old");
  EXPECT_ERROR(WriteFile(path, "new"), "--force");
  EXPECT_EQ(Contents(path), "old");
  EXPECT_OK(WriteFile(path, "new", {.force = true}));
  EXPECT_EQ(Contents(path), "new");
  EXPECT_THAT(dir.List(), ElementsAre("out"));
}

TEST(OutputFile, SparesAFileThatAppearedMeanwhile) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(dir.Path("out"), {}));
  dir.Write("out", "theirs");
  EXPECT_ERROR(file.Publish(), "already exists");
  EXPECT_EQ(Contents(dir.Path("out")), "theirs");
}

TEST(OutputFile, NeverReplacesAnInputUnderAnyName) {
  const TempDir dir;
  const std::string input = dir.Write("in", "model");
  std::filesystem::create_symlink(input, dir.Path("soft"));
  std::filesystem::create_hard_link(input, dir.Path("hard"));
  for (const char* name : {"in", "./in", "soft", "hard"}) {
    EXPECT_ERROR(WriteFile(dir.Path(name), "", {true, {input}}), "is an input") << name;
  }
  EXPECT_EQ(Contents(input), "model");
}

TEST(OutputFile, RefusesHopelessTargetsAtOnce) {
  const TempDir dir;
  EXPECT_ERROR(OutputFile::Create(dir.path(), {.force = true}), "folder");
  EXPECT_ERROR(OutputFile::Create(dir.Path("absent/out"), {}), "No such file");
  EXPECT_ERROR(OutputFile::Create(dir.Path(std::string(300, 'x')), {}), "too long");
  ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(dir.Path("out"), {}));
  EXPECT_ERROR(file.Resize(INT64_MAX), "no space");
}

std::vector<OutputFile> NewFiles(const TempDir& dir, const std::vector<bool>& force) {
  std::vector<OutputFile> files;
  for (const bool each : force) {
    files.push_back(OutputFile::Create(dir.Path(absl::StrCat(files.size())), {each}).value());
    EXPECT_OK(files.back().Append("new"));
  }
  return files;
}

TEST(OutputFile, ReplacesASetAsAWhole) {
  const TempDir dir;
  dir.Write("0", "old");
  dir.Write("2", "old");
  std::vector<OutputFile> files = NewFiles(dir, {true, true, true});
  ASSERT_OK(OutputFile::PublishTogether(files));
  ASSERT_THAT(dir.List(), ElementsAre("0", "1", "2"));
  for (const std::string& name : dir.List()) EXPECT_EQ(Contents(dir.Path(name)), "new");
}

TEST(OutputFile, PutsASetBackIfOneFileCannotTakeItsName) {
  const TempDir dir;
  dir.Write("0", "old");
  std::vector<OutputFile> files = NewFiles(dir, {true, true, false});
  dir.Write("2", "theirs");
  EXPECT_ERROR(OutputFile::PublishTogether(files), "already exists");
  files.clear();
  EXPECT_THAT(dir.List(), ElementsAre("0", "2"));
  EXPECT_EQ(Contents(dir.Path("0")), "old");
  EXPECT_EQ(Contents(dir.Path("2")), "theirs");
}

TEST(OutputFile, CopiesAnyRange) {
  const TempDir dir;
  Random random(1);
  const std::vector<std::byte> bytes = random.Bytes(20'000);
  const std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  ASSERT_OK_AND_ASSIGN(const MappedFile from, MappedFile::Open(dir.Write("in", text)));
  for (int trial = 0; trial < 50; ++trial) {
    const int64_t to = random.Int(0, 9000);
    const int64_t first = random.Int(0, 9000);
    const int64_t size = random.Int(1, 9000);
    const std::string path = dir.Path(absl::StrCat(trial));
    ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(path, {}));
    ASSERT_OK(file.CopyAt(to, from, first, size));
    ASSERT_OK(file.Publish());
    ASSERT_TRUE(Contents(path) == std::string(to, '\0') + text.substr(first, size));
    EXPECT_ERROR(file.CopyAt(0, from, 19'000, 1001), "truncated");
  }
}

void WriteThenDie(const std::string& path) {
  absl::StatusOr<OutputFile> file = OutputFile::Create(path, {.force = true});
  if (file.ok() && file->Append("new").ok()) std::raise(SIGKILL);
}

TEST(OutputFileDeathTest, AKillLeavesOnlyTheOldFile) {
  const TempDir dir;
  const std::string path = dir.Write("out", "old");
  EXPECT_EXIT(WriteThenDie(path), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Contents(path), "old");
  if (!FileDescriptor(open(dir.path().c_str(), O_TMPFILE | O_WRONLY, 0600)).valid()) {
    GTEST_SKIP() << "this file system has no nameless files";
  }
  EXPECT_THAT(dir.List(), ElementsAre("out"));
}

TEST(OutputFile, AFailedWriteLeavesOnlyTheOldFile) {
  const TempDir dir;
  const std::string path = dir.Write("out", "old");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {10, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const absl::Status status = WriteFile(path, std::string(100, 'x'), {.force = true});
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  EXPECT_ERROR(status, "File too large");
  EXPECT_EQ(Contents(path), "old");
  EXPECT_THAT(dir.List(), ElementsAre("out"));
}

}  // namespace
}  // namespace assay
