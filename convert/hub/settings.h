#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/http_client.h"

namespace assay {

struct HubSettings {
  // Reads the variables that huggingface_hub reads.
  static absl::StatusOr<HubSettings> FromEnvironment();

  HttpSettings http() const {
    return {endpoint, token, certificates, lookup_seconds, download_seconds};
  }

  std::string endpoint;  // Without a final slash.
  std::string cache;
  std::string token;
  std::string certificates;  // A file to trust in place of the system's.
  bool offline = false;
  bool show_progress = false;
  int lookup_seconds = 10;    // For an answer about a file.
  int download_seconds = 10;  // For any more of its bytes.
};

}  // namespace assay
