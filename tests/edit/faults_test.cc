// Whatever stops a write, the earlier output is intact and nothing else is left.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <csignal>
#include <map>

#include "gguf/writer.h"
#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A file system in memory that only this process and its children see.
class SmallDisk : public TempDir {
 public:
  explicit SmallDisk(const char* options)
      : mounted_(unshare(CLONE_NEWNS) == 0 &&
                 mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                 mount("tmpfs", path().c_str(), "tmpfs", 0, options) == 0) {}
  ~SmallDisk() {
    if (mounted_) umount2(path().c_str(), MNT_DETACH);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;

  bool mounted() const { return mounted_; }

 private:
  const bool mounted_;
};

std::map<std::string, size_t> Snapshot(const TempDir& dir) {
  std::map<std::string, size_t> hashes;
  for (const std::string& name : dir.List()) {
    hashes[name] = std::hash<std::string>()(Contents(dir.Path(name)));
  }
  return hashes;
}

class Faults : public testing::Test {
 protected:
  // The small model takes about 60 KB, and the large one 180 KB.
  static ToolResult Split(const std::string& model, const TempDir& to) {
    return RunTool("gguf-edit", {"split", model, to.Path("set"), "--max-tensors", "7", "--force"});
  }

  std::unique_ptr<GgufWriter> StartSet(const TempDir& in) const {
    return GgufWriter::Create(in.Path("set"), model_.metadata(), model_.tensors(), {.force = true},
                              {{7, 6}})
        .value();
  }

  absl::Status WriteAll(GgufWriter& writer) const {
    for (size_t i = 0; i < model_.tensors().size(); ++i) {
      ASSAY_RETURN_IF_ERROR(writer.WriteRows(i, 0, ReadTensor(model_, i)));
    }
    return absl::OkStatus();
  }

  void WriteThenDie(const TempDir& in) const {
    const auto writer = StartSet(in);
    if (WriteAll(*writer).ok()) std::raise(SIGKILL);
  }

  const TempDir inputs_;
  const MemorySource model_ = LayeredModel(TensorType::kQ8_0);
  const std::string small_ = Saved(LayeredModel(TensorType::kQ2_K), inputs_.Path("small"));
  const std::string large_ = Saved(model_, inputs_.Path("large"));
};

using FaultsDeathTest = Faults;

TEST_F(FaultsDeathTest, AKill) {
  const TempDir dir;
  ASSERT_EQ(Split(small_, dir).exit_code, 0);
  const auto before = Snapshot(dir);
  EXPECT_EXIT(WriteThenDie(dir), testing::KilledBySignal(SIGKILL), "");
  // Where files cannot be nameless, hidden ones are left.
  EXPECT_THAT(Snapshot(dir), testing::IsSupersetOf(before));
}

TEST_F(Faults, AFileSizeLimit) {
  const TempDir dir;
  ASSERT_EQ(Split(small_, dir).exit_code, 0);
  const auto before = Snapshot(dir);
  const auto inputs_before = Snapshot(inputs_);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit low = {70'000, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &low), 0);
  const ToolResult results[] = {Split(large_, dir),
                                RunTool("gguf-edit", {"set", "--in-place", large_, "a=b"})};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  for (const ToolResult& result : results) {
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, AllOf(HasSubstr("file-size limit"), HasSubstr("blk.1.ffn_down_exps")));
  }
  EXPECT_EQ(Snapshot(dir), before);
  EXPECT_EQ(Snapshot(inputs_), inputs_before);
}

TEST_F(Faults, ADiskWithRoomForOnlyOnePart) {
  const SmallDisk disk("size=180k");
  if (!disk.mounted()) GTEST_SKIP() << "mounting is not allowed here";
  ASSERT_EQ(Split(small_, disk).exit_code, 0);
  const auto before = Snapshot(disk);
  const ToolResult result = Split(large_, disk);
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, AllOf(HasSubstr("no space"), HasSubstr("tensor blk.2.ffn_down_exps")));
  EXPECT_EQ(Snapshot(disk), before);
}

TEST_F(Faults, ADiskThatFillsMeanwhile) {
  const SmallDisk disk("size=300k");
  if (!disk.mounted()) GTEST_SKIP() << "mounting is not allowed here";
  ASSERT_EQ(Split(small_, disk).exit_code, 0);
  auto writer = StartSet(disk);
  disk.Write("other", std::string(200'000, 'x'));
  const auto before = Snapshot(disk);
  EXPECT_THAT(std::string(WriteAll(*writer).message()),
              AllOf(HasSubstr("No space left"), HasSubstr("tensor blk.0.ffn_down_exps")));
  EXPECT_FALSE(writer->Finish().ok());
  writer.reset();
  EXPECT_EQ(Snapshot(disk), before);
}

}  // namespace
}  // namespace assay
