#include "convert/hub/settings.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/read_file.h"
#include "base/status.h"

namespace assay {
namespace {

// The first of the variables that is set.
std::string Variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool IsOn(std::initializer_list<const char*> names) {
  const std::string value = absl::AsciiStrToUpper(Variable(names));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

std::string PathVariable(std::initializer_list<const char*> names, const std::string& fallback) {
  const std::string path = Variable(names, fallback);
  return path.starts_with("~/") ? Variable({"HOME"}, ".") + path.substr(1) : path;
}

absl::Status ReadSeconds(const char* name, int& seconds) {
  constexpr int64_t kDay = 86400;  // libcurl refuses much more.
  const std::string text = Variable({name});
  int64_t value = 0;
  if (!text.empty() && (!absl::SimpleAtoi(text, &value) || value < 0)) {
    return InvalidInput("%s is \"%s\"; expected whole seconds", name, text);
  }
  if (value > 0) seconds = static_cast<int>(std::min(value, kDay));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadToken(const std::string& home) {
  if (IsOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string token = Variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) {
    const auto saved = ReadTextFile(PathVariable({"HF_TOKEN_PATH"}, home + "/token"), 1 << 16);
    if (!saved.ok() && !absl::IsNotFound(saved.status())) return saved.status();
    token = saved.value_or("");
  }
  absl::StripAsciiWhitespace(&token);
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidInput("the Hugging Face token holds spaces or unusual characters");
  }
  return token;
}

}  // namespace

absl::StatusOr<HubSettings> HubSettings::FromEnvironment() {
  const std::string home =
      PathVariable({"HF_HOME"}, Variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  HubSettings settings = {
      .endpoint = Variable({"HF_ENDPOINT"}, "https://huggingface.co"),
      .cache = PathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub"),
      .certificates = Variable({"SSL_CERT_FILE"}),
      .offline = IsOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .show_progress = !IsOn({"HF_HUB_DISABLE_PROGRESS_BARS"})};
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  ASSAY_ASSIGN_OR_RETURN(settings.token, ReadToken(home));
  ASSAY_RETURN_IF_ERROR(ReadSeconds("HF_HUB_ETAG_TIMEOUT", settings.lookup_seconds));
  ASSAY_RETURN_IF_ERROR(ReadSeconds("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_seconds));
  return settings;
}

}  // namespace assay
