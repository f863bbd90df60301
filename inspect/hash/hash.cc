#include "inspect/hash/hash.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/progress.h"
#include "base/status.h"
#include "base/text.h"
#include "gguf/mix_tensors.h"

namespace assay {
namespace {

// One digest is serial work, so threads share the digests. They keep within a window of each
// other, so that a file larger than memory is read once.
constexpr int64_t kWindowBytes = 32 << 20;

struct Piece {
  std::span<const std::byte> bytes;
  bool ends_tensor = false;
  std::vector<std::byte> codebooks;
};

struct Lane {
  Algorithm algorithm;
  bool per_tensor = false;
  std::unique_ptr<Digest> digest;
  std::vector<std::string> finished;
};

// Keeps the process small. The pages stay in the kernel's cache.
void Unmap(std::span<const std::byte> bytes) {
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data()) - into_page, bytes.size() + into_page,
          MADV_DONTNEED);
}

void RunLanes(const GgufReader& model, std::vector<Lane>& lanes, ThreadPool& pool) {
  int64_t total = 0;
  for (size_t i = 0; i < model.tensors().size(); ++i) total += model.location(i).bytes;
  ProgressBar progress("Hashing", total);
  std::vector<Piece> window;
  int64_t filled = 0;
  const auto flush = [&] {
    pool.ParallelFor(std::ssize(lanes), [&](int64_t index, int /*worker*/) {
      Lane& lane = lanes[lanes.size() - 1 - index];  // The slowest are last.
      for (const Piece& piece : window) {
        lane.digest->Add(piece.bytes);
        if (!piece.codebooks.empty()) lane.digest->Add(piece.codebooks);
        if (piece.ends_tensor && lane.per_tensor) lane.finished.push_back(lane.digest->Finish());
      }
    });
    for (const Piece& piece : window) {
      if (!piece.bytes.empty()) Unmap(piece.bytes);
    }
    window.clear();
    progress.Advance(std::exchange(filled, 0));
  };
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const GgufIndex::Location& where = model.location(i);
    std::span<const std::byte> rest;
    if (where.bytes > 0) rest = model.file(where.part).bytes().subspan(where.offset, where.bytes);
    do {
      const int64_t taken = std::min(std::ssize(rest), kWindowBytes - filled);
      window.push_back({rest.first(taken), taken == std::ssize(rest)});
      rest = rest.subspan(taken);
      if (rest.empty()) window.back().codebooks = CodebookBytes(model.tensors()[i]);
      filled += taken;
      if (filled == kWindowBytes) flush();
    } while (!rest.empty());
  }
  flush();
}

}  // namespace

absl::StatusOr<std::vector<Hash>> HashModel(const GgufReader& model,
                                            const std::set<Algorithm>& algorithms, bool per_tensor,
                                            ThreadPool& pool) {
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    ASSAY_RETURN_IF_ERROR(model.index().TableFault(i));
  }
  std::vector<Lane> lanes;
  for (const Algorithm algorithm : algorithms) {
    for (const bool of_tensors : {false, true}) {
      if (of_tensors && (!per_tensor || algorithm == Algorithm::kUuid)) continue;
      ASSAY_ASSIGN_OR_RETURN(auto digest, Digest::Create(algorithm));
      lanes.push_back({algorithm, of_tensors, std::move(digest)});
    }
  }
  RunLanes(model, lanes, pool);
  std::vector<Hash> hashes;
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    for (const Lane& lane : lanes) {
      if (!lane.per_tensor) continue;
      hashes.push_back(
          {lane.algorithm, EscapeForTerminal(model.tensors()[i].name), lane.finished[i]});
    }
  }
  for (const Lane& lane : lanes) {
    if (!lane.per_tensor) hashes.push_back({lane.algorithm, std::nullopt, lane.digest->Finish()});
  }
  return hashes;
}

}  // namespace assay
