// Every command against files that were not written by us.

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

std::string Sample(const std::string& name) { return SharedPath("vectors/gguf-files/" + name); }

TEST(InspectVectors, EachFileIsShownOrItsFaultNamed) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  const TempDir dir;
  const std::string manifest = Contents(Sample("manifest.tsv"));
  for (const absl::string_view line :
       absl::StrSplit(manifest.substr(manifest.find('\n')), '\n', absl::SkipEmpty())) {
    const std::vector<std::string> row = absl::StrSplit(line, '\t');
    const std::string path = Sample(row[0]);
    SCOPED_TRACE(path);
    const ToolResult check = RunTool("gguf-inspect", {"check", path});
    EXPECT_EQ(check.exit_code, row[2] == "read" ? 0 : 1) << check;
    if (row[2] != "read") {
      EXPECT_THAT(absl::AsciiStrToLower(absl::StrReplaceAll(check.err, {{path, ""}})),
                  testing::ContainsRegex(absl::AsciiStrToLower(row[6])));
    }
    const bool opens = row[2] == "read" || row[2] == "refuse-data";
    const std::vector<std::vector<std::string>> commands = {
        {path},
        {"layout", path},
        {"bits", path},
        {"stats", path},
        {"hash", "--whole-set", path},
        {"diff", Sample("ordinary/v3.gguf"), path},
        {"report", path, dir.Path("page"), "--reference", path, "--force"}};
    for (const auto& command : std::span(commands).first(opens ? commands.size() : 1)) {
      const ToolResult result = RunTool("gguf-inspect", command);
      EXPECT_EQ(result.exit_code, opens ? 0 : 2) << command[0] << result;
      EXPECT_EQ(result.out.find('\x1b'), std::string::npos);
    }
  }
}

TEST(InspectVectors, OtherFormsOfOneModelDoNotDiffer) {
  SKIP_WITHOUT_SHARED("vectors/gguf-files");
  for (const std::string form :
       {"v2", "big-endian", "out-of-order", "trailing-padding", "split-00002-of-00003"}) {
    const ToolResult result = RunTool(
        "gguf-inspect",
        {"diff", Sample("ordinary/v3.gguf"), Sample("ordinary/" + form + ".gguf"), "--exit-code"});
    EXPECT_EQ(result.exit_code, 0) << form << result;
  }
}

}  // namespace
}  // namespace assay
