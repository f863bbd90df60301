#include "convert/hub/remote_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/file_descriptor.h"
#include "base/progress.h"
#include "base/status.h"

namespace assay {
namespace {

bool IsEtag(absl::string_view text) {
  return !text.empty() && text.size() <= 128 &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '-'; });
}

// The part of a file that has arrived.
class PartialFile {
 public:
  PartialFile(std::string path, int64_t size)
      : path_(std::move(path)),
        fd_(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)),
        size_(size) {}

  absl::Status Resume() {
    if (!fd_.valid()) return FileError("create", path_);
    done_ = lseek(fd_.get(), 0, SEEK_END);
    return done_ > size_ ? Restart() : absl::OkStatus();
  }

  absl::Status Restart() {
    done_ = 0;
    return ftruncate(fd_.get(), 0) == 0 ? absl::OkStatus() : FileError("write", path_);
  }

  absl::Status Append(absl::string_view bytes) {
    if (std::ssize(bytes) > size_ - done_) {
      ASSAY_RETURN_IF_ERROR(Restart());
      return Unavailable("the server sent more than the %d bytes that it announced", size_);
    }
    while (!bytes.empty()) {
      const ssize_t written = pwrite(fd_.get(), bytes.data(), bytes.size(), done_);
      if (written < 0) return FileError("write", path_);
      done_ += written;
      bytes.remove_prefix(written);
    }
    return absl::OkStatus();
  }

  // The cache trusts a file by its name, so the bytes reach the disk first.
  absl::Status Publish(const std::string& path) {
    if (fsync(fd_.get()) == 0 && std::rename(path_.c_str(), path.c_str()) == 0) return {};
    return FileError("write", path);
  }

  int64_t done() const { return done_; }

 private:
  const std::string path_;
  const FileDescriptor fd_;
  const int64_t size_;
  int64_t done_ = 0;
};

// One request for the rest of the file. `on_bytes` is called as it grows.
absl::Status FetchRest(HttpClient& client, const RemoteFile& file, PartialFile& partial,
                       const std::function<void()>& on_bytes) {
  bool started = false;
  const auto on_body = [&](const HttpResponse& response, absl::string_view bytes) {
    if (!std::exchange(started, true)) {
      const std::string range = response.Header("content-range");
      if (response.status == 200) {  // It is the whole file, whatever was asked for.
        ASSAY_RETURN_IF_ERROR(partial.Restart());
      } else if (!range.starts_with(absl::StrCat("bytes ", partial.done(), "-"))) {
        ASSAY_RETURN_IF_ERROR(partial.Restart());
        return Unavailable("%s answers with the wrong part of the file", file.url);
      }
    }
    ASSAY_RETURN_IF_ERROR(partial.Append(bytes));
    on_bytes();
    return absl::OkStatus();
  };
  ASSAY_ASSIGN_OR_RETURN(const HttpResponse response,
                         client.Send({file.url, partial.done(), on_body}));
  if (response.status / 100 != 2) return Refusal(response, file.url);
  if (partial.done() == file.size) return absl::OkStatus();
  return Unavailable("%s ends after %d of its %d bytes", file.url, partial.done(), file.size);
}

}  // namespace

absl::Status Refusal(const HttpResponse& response, const std::string& url) {
  const std::string answer = absl::StrFormat("%s answers %d", url, response.status);
  if (response.status >= 500 || response.status == 408 || response.status == 429) {
    return Unavailable("%s; try again later", answer);
  }
  if (response.Header("x-error-code") == "RevisionNotFound") {
    return InvalidInput("%s: there is no such revision", answer);
  }
  if (response.status != 401 && response.status != 403 && response.status != 404) {
    return InvalidInput("%s", answer);
  }
  return InvalidInput("%s: check the name; a private or gated model needs access and HF_TOKEN",
                      answer);
}

bool Retries::PauseAfter(const absl::Status& failure) {
  constexpr int kMaxStalls = 4;
  constexpr auto kFirstPause = std::chrono::milliseconds(100);
  if (!absl::IsUnavailable(failure) || ++stalls_ >= kMaxStalls) return false;
  std::this_thread::sleep_for(kFirstPause * (stalls_ * stalls_));
  return true;
}

bool IsCommitHash(absl::string_view text) {
  return text.size() == 40 && std::ranges::all_of(text, absl::ascii_isxdigit);
}

absl::StatusOr<RemoteFile> LookUp(HttpClient& client, const std::string& url) {
  // The Hub describes a large file in the redirect to where it is stored.
  HttpResponse facts;
  const auto on_redirect = [&](const HttpResponse& response) {
    for (const char* name : {"x-repo-commit", "x-linked-etag", "x-linked-size"}) {
      if (!response.Header(name).empty()) facts.headers[name] = response.Header(name);
    }
    return facts.headers.size() < 3;
  };
  ASSAY_ASSIGN_OR_RETURN(const HttpResponse last,
                         client.Send({.url = url, .on_redirect = on_redirect}));
  facts.headers.insert(last.headers.begin(), last.headers.end());

  RemoteFile file = {.url = url, .commit = facts.Header("x-repo-commit")};
  if (!IsCommitHash(file.commit)) file.commit.clear();
  const std::string error = last.Header("x-error-code");
  if (last.status == 404 && (error.empty() || error == "EntryNotFound")) return file;
  if (last.status >= 400) return Refusal(last, url);

  const auto linked_or = [&](const char* linked, const char* plain) {
    return facts.Header(facts.headers.contains(linked) ? linked : plain);
  };
  file.exists = true;
  file.etag = std::string(absl::StripPrefix(linked_or("x-linked-etag", "etag"), "W/"));
  std::erase(file.etag, '"');
  if (file.commit.empty() || !IsEtag(file.etag) ||
      !absl::SimpleAtoi(linked_or("x-linked-size", "content-length"), &file.size) ||
      file.size < 0) {
    return Unavailable("%s answers without a Hub's commit, ETag and size", url);
  }
  return file;
}

absl::Status Download(HttpClient& client, const RemoteFile& file, const std::string& path,
                      const std::string& label) {
  PartialFile partial(path + ".incomplete", file.size);
  ASSAY_RETURN_IF_ERROR(partial.Resume());
  int64_t furthest = partial.done();
  std::optional<ProgressBar> bar;
  if (!label.empty()) bar.emplace(label, file.size - furthest);
  Retries retries;
  const auto on_bytes = [&] {
    if (partial.done() <= furthest) return;
    if (bar) bar->Advance(partial.done() - furthest);
    furthest = partial.done();
    retries.Reset();
  };
  while (partial.done() < file.size) {
    absl::Status status = FetchRest(client, file, partial, on_bytes);
    if (status.ok()) break;
    if (!retries.PauseAfter(status)) return status;
  }
  return partial.Publish(path);
}

}  // namespace assay
