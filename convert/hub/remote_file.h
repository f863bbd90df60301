// Asks the Hub about a file, and downloads it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/http_client.h"

namespace assay {

struct RemoteFile {
  std::string url;
  bool exists = false;
  // Empty for a missing file, unless the Hub vouches that this commit lacks it.
  std::string commit;
  std::string etag;  // A hash of its bytes, fit to be a file's name.
  int64_t size = 0;
};

// The error that a response without success stands for.
absl::Status Refusal(const HttpResponse& response, const std::string& url);

// Counts the attempts in a row that bring a transfer no further.
class Retries {
 public:
  // Waits before the next attempt. False if there is to be none.
  bool PauseAfter(const absl::Status& failure);
  void Reset() { stalls_ = 0; }

 private:
  int stalls_ = 0;
};

bool IsCommitHash(absl::string_view text);

// A Hub that is down or busy is kUnavailable.
absl::StatusOr<RemoteFile> LookUp(HttpClient& client, const std::string& url);

// Continues PATH.incomplete, and renames it when it is whole. The caller holds the file's lock. An
// empty label shows no progress.
absl::Status Download(HttpClient& client, const RemoteFile& file, const std::string& path,
                      const std::string& label);

}  // namespace assay
