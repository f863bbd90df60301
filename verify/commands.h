// The subcommands of gguf-verify, once their arguments are parsed.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "verify/bench/bench.h"
#include "verify/session.h"

namespace assay::verify {

struct Arguments {
  SessionOptions session;
  std::string golden;
  std::string suite;
  std::string out;
  bool force = false;
  bool json = false;

  // A prompt comes from one of these three.
  std::optional<std::string> prompt;
  std::optional<std::string> text_file;
  std::optional<std::string> token_file;
  bool no_special = false;
  int max_tokens = 128;

  Sweep sweep;
  int64_t bandwidth = 0;  // Bytes per second. Zero means that it is measured.
  std::string svg;
};

absl::Status RecordCommand(const Arguments& arguments);
absl::Status RunCommand(const Arguments& arguments);
absl::Status LogitsCommand(const Arguments& arguments);
absl::Status TokenizeCommand(const Arguments& arguments);
absl::Status GenerateCommand(const Arguments& arguments);
absl::Status BenchCommand(const Arguments& arguments);

}  // namespace assay::verify
