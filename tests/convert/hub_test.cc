#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "convert/hub/hub_files.h"
#include "tests/convert/test_checkpoint.h"
#include "tests/support/loopback_server.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kCommit[] = "0123456789abcdef0123456789abcdef01234567";

// Like the real Hub, it redirects small files within itself, and large ones to another server.
class Hub : public testing::Test {
 protected:
  std::string AnswerAsHub(const std::string& request) const {
    const std::vector<std::string> words = absl::StrSplit(request, ' ');
    const std::string commit = absl::StrCat("X-Repo-Commit: ", kCommit, "\r\n");
    if (hub_status_ != 0) return Response(hub_status_, "");
    if (words[1] == "/moved") return Response(200, "ETag: W/\"" + config_etag_ + "\"\r\n", config_);
    if (absl::StrContains(words[1], "/nowhere/")) {
      return Response(404, "X-Error-Code: RevisionNotFound\r\n");
    }
    if (words[1].ends_with("/config.json")) return Response(307, commit + "Location: /moved\r\n");
    if (!words[1].ends_with("/model.safetensors")) {
      return Response(404, commit + "X-Error-Code: EntryNotFound\r\n");
    }
    return Response(302, absl::StrCat(commit, "X-Linked-Etag: \"bbb\"\r\nX-Linked-Size: ",
                                      weights_.size(), "\r\nLocation: ", storage_.url(), "/b\r\n"));
  }

  std::string AnswerAsStorage(const std::string& request) const {
    const size_t range = honours_ranges_ ? request.find("Range: bytes=") : std::string::npos;
    const size_t first = range == std::string::npos ? 0 : std::stoul(request.substr(range + 13));
    const std::string rest = weights_.substr(first);
    const std::string whole = Response(
        first > 0 ? 206 : 200,
        absl::StrFormat("Content-Range: bytes %d-%d/*\r\n", first, weights_.size() - 1), rest);
    return whole.substr(0, whole.size() - rest.size() + bytes_per_response_);
  }

  absl::StatusOr<std::string> FetchWeights(const std::string& name = "owner/name") {
    ASSAY_ASSIGN_OR_RETURN(const auto files, HubFiles::Open(name, settings_));
    ASSAY_ASSIGN_OR_RETURN(const auto model, Checkpoint::Open(*files));
    return Contents(model->files().back());
  }

  const std::string config_ = LlamaConfig();
  const std::string weights_ = SafetensorsBytes(LlamaTensors());
  std::string config_etag_ = "aaa";
  std::atomic<int> hub_status_ = 0;
  std::atomic<bool> honours_ranges_ = true;
  std::atomic<size_t> bytes_per_response_ = weights_.size();
  LoopbackServer storage_{[this](const std::string& request) { return AnswerAsStorage(request); }};
  LoopbackServer hub_{[this](const std::string& request) { return AnswerAsHub(request); }};
  const TempDir home_;
  const std::string folder_ = "hub/models--owner--name/";
  HubSettings settings_ = {.endpoint = hub_.url(), .cache = home_.Path("hub"), .token = "secret"};
};

TEST_F(Hub, FillsTheUsualCacheAndThenAsksOnlyForTheCommit) {
  EXPECT_EQ(FetchWeights().value(), weights_);
  const std::string snapshot = home_.Path(folder_ + "snapshots/" + kCommit);
  EXPECT_EQ(Contents(home_.Path(folder_ + "refs/main")), kCommit);
  EXPECT_EQ(fs::read_symlink(snapshot + "/config.json"), "../../blobs/aaa");
  EXPECT_EQ(fs::read_symlink(snapshot + "/model.safetensors"), "../../blobs/bbb");
  EXPECT_TRUE(Exists(home_.Path(folder_ + ".no_exist/" + kCommit + "/tokenizer.json")));
  hub_.TakeRequests();
  EXPECT_OK(FetchWeights("owner/name@refs/pr/1"));
  EXPECT_THAT(hub_.TakeRequests(),
              ElementsAre(StartsWith("HEAD /owner/name/resolve/refs%2Fpr%2F1/config.json "),
                          StartsWith("HEAD /moved")));
}

TEST_F(Hub, AloneGetsTheToken) {
  ASSERT_OK(FetchWeights());
  EXPECT_THAT(hub_.TakeRequests(), Each(HasSubstr("Authorization: Bearer secret\r\n")));
  EXPECT_THAT(storage_.TakeRequests(), ElementsAre(Not(HasSubstr("secret"))));
}

TEST_F(Hub, DownloadsContinueAfterBrokenConnections) {
  bytes_per_response_ = 10000;
  EXPECT_EQ(FetchWeights().value(), weights_);
  EXPECT_THAT(storage_.TakeRequests(),
              ElementsAre(Not(HasSubstr("Range")), HasSubstr("=10000-"), HasSubstr("=20000-")));
}

TEST_F(Hub, AFailedDownloadIsKeptForTheNextRun) {
  home_.Write(folder_ + "blobs/bbb.incomplete", weights_.substr(0, 777));
  bytes_per_response_ = 0;
  EXPECT_TRUE(absl::IsUnavailable(FetchWeights().status()));
  EXPECT_FALSE(Exists(home_.Path(folder_ + "blobs/bbb")));
  storage_.TakeRequests();
  bytes_per_response_ = weights_.size();
  EXPECT_EQ(FetchWeights().value(), weights_);
  EXPECT_THAT(storage_.TakeRequests(), ElementsAre(HasSubstr("Range: bytes=777-")));
}

TEST_F(Hub, AServerThatIgnoresRangesStartsTheFileAgain) {
  home_.Write(folder_ + "blobs/bbb.incomplete", "partial");
  honours_ranges_ = false;
  EXPECT_EQ(FetchWeights().value(), weights_);
}

TEST_F(Hub, TheCacheServesOfflineAndInAnOutage) {
  hub_status_ = 503;
  EXPECT_ERROR(FetchWeights(), "no copy of revision main, and " + hub_.url());
  hub_status_ = 0;
  ASSERT_OK(FetchWeights());
  hub_status_ = 503;
  EXPECT_EQ(FetchWeights().value(), weights_);
  hub_.TakeRequests();
  settings_.offline = true;
  EXPECT_EQ(FetchWeights(absl::StrCat("owner/name@", kCommit)).value(), weights_);
  EXPECT_ERROR(FetchWeights("owner/other"), "HF_HUB_OFFLINE");
  fs::remove_all(home_.Path(folder_ + ".no_exist"));
  EXPECT_ERROR(FetchWeights(), "the cache has no tokenizer.json");
  EXPECT_THAT(hub_.TakeRequests(), IsEmpty());
}

TEST_F(Hub, RefusalsNameTheirCause) {
  config_etag_ = "../a";
  EXPECT_ERROR(FetchWeights(), "without a Hub's commit, ETag and size");
  EXPECT_ERROR(FetchWeights("owner/name@nowhere"), "no such revision");
  hub_status_ = 401;
  EXPECT_ERROR(FetchWeights(), "HF_TOKEN");
  for (const char* name : {"", "a/b/c", "../a", "a b/c", "a/b@", "a/b@../c"}) {
    EXPECT_ERROR(FetchWeights(name), "expected hf:owner/name") << name;
  }
}

TEST_F(Hub, TheToolReadsTheUsualVariables) {
  home_.Write("token", "saved\r\n");
  const auto convert = [&](const std::string& variable) {
    return RunTool("gguf-convert", {"hf:owner/name", home_.Path("out.gguf"), "--force"},
                   {variable, "HF_HOME=" + home_.path(), "HF_ENDPOINT=" + hub_.url() + "/"});
  };
  for (const char* name : {"HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_CACHE",
                           "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    unsetenv(name);
  }
  EXPECT_EQ(convert("HF_HUB_OFFLINE=yes").exit_code, 3);
  EXPECT_EQ(convert("HF_HUB_ETAG_TIMEOUT=soon").exit_code, 2);
  EXPECT_EQ(convert("HF_HUB_ETAG_TIMEOUT=9999999999").exit_code, 0);
  EXPECT_THAT(hub_.TakeRequests(), Contains(HasSubstr("Bearer saved\r\n")));
  EXPECT_TRUE(Exists(home_.Path(folder_ + "blobs/bbb")));
  EXPECT_EQ(convert("HF_TOKEN=given").exit_code, 0);
  EXPECT_THAT(hub_.TakeRequests(), AllOf(Not(IsEmpty()), Each(HasSubstr("Bearer given\r\n"))));
  EXPECT_EQ(convert("HF_HUB_CACHE=" + home_.Path("other")).exit_code, 0);
  EXPECT_TRUE(Exists(home_.Path("other/models--owner--name/blobs/bbb")));
}

}  // namespace
}  // namespace assay
