#include "base/read_file.h"

#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(ReadTextFile, DropsAByteOrderMarkAndNamesUtf16) {
  const TempDir dir;
  EXPECT_EQ(ReadTextFile(dir.Write("a", "\xef\xbb\xbfhi\r\n")).value(), "hi\r\n");
  EXPECT_ERROR(ReadTextFile(dir.Write("b", "\xff\xfeh")), "UTF-16");
}

TEST(ReadFile, NamesTheCause) {
  const TempDir dir;
  EXPECT_ERROR(ReadFile(dir.Path("absent")), "No such file");
  EXPECT_ERROR(ReadFile(dir.path()), "Is a directory");
  EXPECT_OK(ReadFile(dir.Write("a", "1234"), 4));
  EXPECT_ERROR(ReadFile(dir.Path("a"), 3), "larger than the limit of 3 B");
}

}  // namespace
}  // namespace assay
