#include "edit/in_place.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/random.h"
#include "edit/key_edits.h"
#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using Method = InPlaceEdit::Method;

absl::StatusOr<Method> Edit(const std::string& path, const std::vector<std::string>& values) {
  ASSAY_ASSIGN_OR_RETURN(const InPlaceEdit edit, InPlaceEdit::Open(path));
  EditPlan plan = edit.Plan();
  ASSAY_RETURN_IF_ERROR(ApplyKeyEdits({values}, plan.metadata));
  ASSAY_ASSIGN_OR_RETURN(const Method method, edit.Choose(plan));
  ASSAY_RETURN_IF_ERROR(edit.Apply(plan));
  return method;
}

struct stat Stat(const std::string& path) {
  struct stat info {};
  EXPECT_EQ(stat(path.c_str(), &info), 0);
  return info;
}

class InPlace : public testing::Test {
 protected:
  const TempDir dir_;
  MemorySource model_ = LayeredModel(TensorType::kQ8_0);
  const std::string path_ = Saved(model_, dir_.Path("model.gguf"));
};

TEST_F(InPlace, PatchesOnlyWithinOneSector) {
  const ino_t inode = Stat(path_).st_ino;
  EXPECT_EQ(Edit(path_, {"general.name=Toy"}).value(), Method::kNothing);
  EXPECT_EQ(Edit(path_, {"tokenizer.ggml.eos_token_id=1"}).value(), Method::kPatch);
  EXPECT_EQ(Edit(path_, {"general.name=Yot", "toy.block_count=3"}).value(), Method::kPatch);
  EXPECT_EQ(Stat(path_).st_ino, inode);
  EXPECT_EQ(Edit(path_, {"general.name=Toy", "tokenizer.ggml.eos_token_id=0"}).value(),
            Method::kReplace);
  EXPECT_EQ(Edit(path_, {"general.name=Longer"}).value(), Method::kReplace);
}

TEST_F(InPlace, GivesTheBytesOfANewFile) {
  Random random(1);
  int patches = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const std::string word = absl::StrCat(trial % 4 == 0 ? "general.name=" : "last=",
                                          std::string(random.Int(1, 12), 'a' + trial % 26));
    patches += Edit(path_, {word}).value() == Method::kPatch ? 1 : 0;
    ASSERT_OK(ApplyKeyEdits({{word}}, model_.mutable_metadata()));
    const TempDir fresh;
    ASSERT_TRUE(Contents(path_) == Contents(Saved(model_, fresh.Path("model")))) << word;
  }
  EXPECT_GT(patches, 0);
}

TEST_F(InPlace, KeepsPermissions) {
  ASSERT_EQ(chmod(path_.c_str(), 0640), 0);
  EXPECT_EQ(Edit(path_, {"general.name=Longer"}).value(), Method::kReplace);
  EXPECT_EQ(Stat(path_).st_mode & 0777, 0640);
}

TEST_F(InPlace, NeverWritesThroughALink) {
  const std::string before = Contents(path_);
  std::filesystem::create_symlink(path_, dir_.Path("soft"));
  EXPECT_EQ(Edit(dir_.Path("soft"), {"general.name=Yot"}).value(), Method::kReplace);
  std::filesystem::create_hard_link(path_, dir_.Path("hard"));
  EXPECT_EQ(Edit(dir_.Path("hard"), {"general.name=Yot"}).value(), Method::kReplace);
  EXPECT_TRUE(Contents(path_) == before);
  EXPECT_TRUE(Contents(dir_.Path("soft")) != before);
}

TEST_F(InPlace, RefusesASecondEditorAtTheSameTime) {
  ASSERT_OK_AND_ASSIGN(const InPlaceEdit first, InPlaceEdit::Open(path_));
  EXPECT_ERROR(InPlaceEdit::Open(path_), "another program");
}

TEST_F(InPlace, TouchesOnlyTheFirstPartOfASet) {
  const auto whole = GgufReader::Open(path_).value();
  EditPlan plan = PlanCopy(*whole);
  plan.part_tensors = {0, 13};
  ASSERT_OK(WriteEdit(plan, dir_.Path("set"), {}));
  const std::string second = dir_.Path("set-00002-of-00002.gguf");
  const ino_t inode = Stat(second).st_ino;
  ASSERT_OK(Edit(second, {"tokenizer.chat_template=short"}));
  EXPECT_EQ(Stat(second).st_ino, inode);
  ASSERT_OK_AND_ASSIGN(const auto set, GgufReader::Open(second));
  EXPECT_EQ(set->metadata().GetString("tokenizer.chat_template").value(), "short");
  EXPECT_EQ(set->tensors().size(), 13);
  EXPECT_ERROR(Edit(second, {"general.alignment=u32:64"}), "every part");
}

}  // namespace
}  // namespace assay
