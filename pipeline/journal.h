// The folder in which a run that can be resumed keeps its work: the output's files without their
// headers, and a journal with each finished segment's receipt and codebooks at a fixed place.
//
// Nothing in it is trusted or synced. A segment counts only if its bytes and the source's still
// give the receipt, so a torn write or another run's work is simply done again.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/output_file.h"
#include "gguf/mix_codebooks.h"

namespace assay {

// "model.unfinished" for "model.gguf".
std::string UnfinishedFolder(const std::string& output);

class Journal {
 public:
  // Makes the folder if it is missing. It fails while another run has it.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(const std::string& output, int64_t segments,
                                                       const std::vector<std::string>& inputs);

  // For OutputOptions::keep_as.
  std::string DataPath() const;

  // What earlier runs recorded, or zero.
  uint64_t Claim(int64_t segment) const { return claims_[segment].receipt; }
  MixCodebooks ClaimedCodebooks(int64_t segment) const;

  // Thread-safe.
  absl::Status Record(int64_t segment, uint64_t receipt, const MixCodebooks& codebooks);

  bool HasWork() const { return has_work_; }

  // Removes our files, and then the folder unless it holds others.
  void Discard() const;

 private:
  struct Entry {
    uint64_t receipt;
    decltype(MixCodebooks::levels) levels;  // Fitted codebooks have only one mode.
  };

  Journal(std::string folder, OutputFile file);

  std::string folder_;
  OutputFile file_;
  std::vector<Entry> claims_;
  std::atomic<bool> has_work_ = false;
};

}  // namespace assay
