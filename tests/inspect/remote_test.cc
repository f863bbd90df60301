#include <cstdio>
#include <map>

#include "absl/strings/str_split.h"
#include "convert/hub/remote_gguf.h"
#include "inspect/describe.h"
#include "tests/inspect/toy_model.h"
#include "tests/support/loopback_server.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

class Remote : public testing::Test {
 protected:
  // A header of 300 KB, which takes three ranges, and 4 MB of data.
  void SetUp() override {
    MemorySource model = ToyModel();
    model.mutable_metadata().Set("long", std::vector<std::string>(20000, "1234567"));
    model.AddF32("large", {1 << 20}, std::vector<float>(1 << 20));
    local_ = Describe(Save(model, dir_).index());
    files_["/m.gguf"] = Contents(dir_.Path("model.gguf"));
  }

  static std::string Describe(const GgufIndex& index) {
    return DescribeAsJson(index, {false, true, true});
  }

  std::string Serve(const std::string& request) {
    const std::vector<std::string> words = absl::StrSplit(request, absl::ByAnyChar(" ?"));
    const auto file = files_.find(words[1]);
    if (file == files_.end()) return Response(404, "");
    const std::string& bytes = file->second;
    if (!honours_ranges_) return Response(200, "", bytes);
    if (bytes.empty()) return Response(416, "");
    size_t first = 0;
    size_t last = 0;
    std::sscanf(request.c_str() + request.find("Range:"), "Range: bytes=%zu-%zu", &first, &last);
    const std::string part = bytes.substr(first, last + 1 - first);
    sent_ += part.size();
    const std::string response =
        Response(206,
                 absl::StrFormat("Content-Range: bytes %d-%d/%d\r\nETag: %d\r\n", first,
                                 first + part.size() - 1, bytes.size(), changes_ ? sent_ : 0),
                 part);
    return response.substr(0, cut_after_);
  }

  absl::StatusOr<GgufIndex> Read(const std::string& path) {
    return ReadRemoteIndex(storage_.url() + path, SplitParts::kAll, {});
  }

  const TempDir dir_;
  std::string local_;
  std::map<std::string, std::string> files_;
  bool honours_ranges_ = true;
  bool changes_ = false;
  size_t cut_after_ = SIZE_MAX;
  size_t sent_ = 0;
  LoopbackServer storage_{[this](const std::string& request) { return Serve(request); }};
};

TEST_F(Remote, RangesGiveTheHeaderAndLittleMore) {
  ASSERT_OK_AND_ASSIGN(const GgufIndex index, Read("/m.gguf?signature=secret"));
  EXPECT_EQ(Describe(index), local_);
  EXPECT_EQ(index.parts()[0].size, files_["/m.gguf"].size());
  EXPECT_EQ(index.parts()[0].path, storage_.url() + "/m.gguf");
  EXPECT_THAT(storage_.TakeRequests(), Each(HasSubstr("?signature=secret")));
  EXPECT_EQ(sent_, 1 << 20);
}

TEST_F(Remote, AServerMayIgnoreRanges) {
  honours_ranges_ = false;
  ASSERT_OK_AND_ASSIGN(const GgufIndex index, Read("/m.gguf"));
  EXPECT_EQ(Describe(index), local_);
  EXPECT_EQ(storage_.TakeRequests().size(), 1);
}

TEST_F(Remote, ABrokenTransferGoesOnWhereItStopped) {
  cut_after_ = 600000;
  ASSERT_OK_AND_ASSIGN(const GgufIndex index, Read("/m.gguf"));
  EXPECT_EQ(Describe(index), local_);
}

TEST_F(Remote, FaultsAreNamedWithOrWithoutRanges) {
  files_["/header"] = files_["/m.gguf"].substr(0, 100000);
  files_["/data"] = files_["/m.gguf"].substr(0, 2000000);
  files_["/page"] = "<html>Sign in</html>";
  files_["/empty"] = "";
  for (const bool ranges : {true, false}) {
    honours_ranges_ = ranges;
    EXPECT_ERROR(Read("/header"), "truncated");
    EXPECT_ERROR(Read("/data"), "truncated");
    EXPECT_ERROR(Read("/page"), "HTML");
    EXPECT_ERROR(Read("/empty"), "is empty");
    EXPECT_ERROR(Read("/absent"), "404");
  }
}

TEST_F(Remote, AFileThatChangesIsReadAnewFromItsStart) {
  changes_ = true;
  EXPECT_OK(Read("/m.gguf"));
  EXPECT_THAT(storage_.TakeRequests().back(), HasSubstr("Range: bytes=0-"));
}

TEST_F(Remote, TheHubRedirectsEachPartOfASetAndKeepsItsToken) {
  const auto name = [](int part) { return absl::StrFormat("/q-%05d-of-00004.gguf", part); };
  for (int part = 1; part <= 4; ++part) {
    MemorySource model;
    model.mutable_metadata().Set("split.no", static_cast<uint16_t>(part - 1));
    model.mutable_metadata().Set("split.count", uint16_t{4});
    model.mutable_metadata().Set("split.tensors.count", 4);
    model.AddF32(absl::StrCat("tensor", part), {1}, std::vector{1.0F});
    ASSERT_OK(WriteGguf(model, dir_.Path("part")));
    files_[name(part)] = Contents(dir_.Path("part"));
  }
  LoopbackServer hub([&](const std::string& request) {
    const size_t at = request.find("/owner/name/resolve/v1/Q4/");
    if (at == request.npos) return Response(404, "");
    return Response(
        302, "Location: " + storage_.url() + request.substr(at + 25, name(1).size()) + "\r\n");
  });
  const auto run = [&](const std::vector<std::string>& arguments) {
    return RunTool("gguf-inspect", arguments,
                   {"HF_ENDPOINT=" + hub.url(), "HF_TOKEN=mock", "HF_HUB_OFFLINE=0"});
  };
  const std::string model = "hf:owner/name@v1/Q4" + name(2);
  EXPECT_THAT(run({model}).out, testing::AllOf(HasSubstr("tensor1"), HasSubstr("tensor4")));
  EXPECT_THAT(hub.TakeRequests(),
              testing::AllOf(testing::SizeIs(4), Each(HasSubstr("Bearer mock"))));
  EXPECT_THAT(storage_.TakeRequests(), Each(Not(HasSubstr("mock"))));
  EXPECT_EQ(run({"bits", hub.url() + "/owner/name/blob/v1/Q4" + name(1)}).exit_code, 0);
  EXPECT_THAT(run({"hash", model}).err, HasSubstr("download it first"));
  EXPECT_THAT(run({"hf:owner/name"}).err, HasSubstr("expected hf:owner/name/file.gguf"));
  files_.erase(name(1));
  files_.erase(name(4));
  EXPECT_THAT(run({model}).err, HasSubstr("part 1 of 4 is missing (also missing: 4)"));
}

}  // namespace
}  // namespace assay
