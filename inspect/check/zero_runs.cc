#include "inspect/check/zero_runs.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "gguf/roles.h"
#include "inspect/layout.h"

namespace assay {
namespace {

constexpr int64_t kLongRun = 4096;  // A disk's block.
constexpr int64_t kLongEdge = 256;  // At a tensor's end, where a hole may go on in the next.

bool IsMatrix(const TensorInfo& tensor) { return RolesOf(tensor, false) != 0; }

// Whether zeros at [begin, end), which lie within one row, are there by design: they are few, or
// the row `step` away has them too, as columns of padding do.
bool AreOrdinary(absl::string_view tensor, int64_t begin, int64_t end, int64_t step) {
  constexpr int64_t kChance = 64;
  if (end - begin <= 2 * kChance) return true;
  for (const int64_t shift : {step, -step}) {
    if (begin + shift < 0 || end + shift > std::ssize(tensor)) continue;
    const absl::string_view beside =
        tensor.substr(begin + shift + kChance, end - begin - 2 * kChance);
    return beside.find_first_not_of('\0') == beside.npos;
  }
  return false;
}

// True if the run starts or ends in the middle of a row, for no reason that the matrix shows.
bool CutsARow(const GgufReader& model, size_t tensor, const ZeroRun& run) {
  const GgufIndex::Location& where = model.location(tensor);
  const int64_t row = where.bytes / model.tensors()[tensor].rows();
  if (!where.exact || row == 0) return false;
  const absl::string_view bytes = model.file(where.part).text().substr(where.offset, where.bytes);
  const int64_t head_end = std::min(run.end, (run.begin + row - 1) / row * row);
  const int64_t tail_begin = std::max(head_end, run.end / row * row);
  return !AreOrdinary(bytes, run.begin, head_end, -row) ||
         !AreOrdinary(bytes, tail_begin, run.end, row);
}

// Zeros that may pass through several tensors.
struct Stretch {
  const Region* first = nullptr;
  const Region* last = nullptr;
  int64_t begin = 0;  // In the file.
  int64_t end = 0;
  int weight_tensors = 0;  // That it touches for more than a few bytes.
  int whole_tensors = 0;
  bool has_matrix = false;
  bool cuts_a_row = false;
};

void Judge(const GgufReader& model, const Stretch& stretch, Findings& findings) {
  if (stretch.first == nullptr) return;
  const GgufIndex::Part& part = model.parts()[stretch.first->part];
  const bool at_end = stretch.end + stretch.last->padding + stretch.last->unused == part.size;
  const int64_t bytes = stretch.end - stretch.begin;
  // An adapter or an importance matrix has no weights, but does not end in zeros either.
  const bool lost_tail = at_end && stretch.whole_tensors > 2 && bytes >= kLongRun;
  if (!lost_tail && (!stretch.has_matrix || (bytes < kLongRun && !at_end))) return;
  std::string place = model.tensors()[stretch.first->tensor].name;
  if (stretch.last != stretch.first) place += " to " + model.tensors()[stretch.last->tensor].name;
  if (model.parts().size() > 1) place += ", in " + part.path;
  if (lost_tail || stretch.cuts_a_row ||
      (stretch.weight_tensors > 1 && stretch.whole_tensors > 0)) {
    findings.Fault("zeros",
                   "%s from byte %d%s are zeros, as an unfinished download leaves them (%s)",
                   FormatSize(bytes), stretch.begin, at_end ? " to the end" : "", place);
  } else {
    findings.Warn("zeros", "%s of whole rows from byte %d are zeros (%s)", FormatSize(bytes),
                  stretch.begin, place);
  }
}

}  // namespace

std::vector<ZeroRun> FindZeroRuns(std::span<const std::byte> bytes, int64_t offset) {
  static constexpr char kZeros[256] = {};
  const int64_t size = std::ssize(bytes);
  std::vector<ZeroRun> runs;
  // Every run that is wanted holds one of these probes.
  for (int64_t probe = 0; probe < size;) {
    ZeroRun run = {probe, probe};
    if (bytes[probe] == std::byte{0}) {
      while (run.begin > 0 && bytes[run.begin - 1] == std::byte{0}) --run.begin;
      while (run.end + std::ssize(kZeros) <= size &&
             std::memcmp(&bytes[run.end], kZeros, sizeof(kZeros)) == 0) {
        run.end += std::ssize(kZeros);
      }
      while (run.end < size && bytes[run.end] == std::byte{0}) ++run.end;
      if (run.end - run.begin >= kLongRun || run.begin == 0 || run.end == size) {
        runs.push_back({offset + run.begin, offset + run.end});
      }
    }
    if (run.end >= size - 1) break;
    probe = std::min(run.end + kLongRun, size - 1);
  }
  return runs;
}

void AppendZeroRuns(std::span<const ZeroRun> more, std::vector<ZeroRun>& runs) {
  for (const ZeroRun& run : more) {
    if (!runs.empty() && runs.back().end == run.begin) {
      runs.back().end = run.end;
      continue;
    }
    if (!runs.empty() && runs.back().begin > 0 && runs.back().end - runs.back().begin < kLongRun) {
      runs.pop_back();  // It touched the end of a slab, and went no further.
    }
    runs.push_back(run);
  }
}

void JudgeZeroRuns(const GgufReader& model, std::span<const std::vector<ZeroRun>> runs,
                   Findings& findings) {
  const std::vector<Region> regions = Regions(model.index());
  Stretch stretch;
  for (const Region& region : regions) {
    if (region.kind != Region::Kind::kTensor) continue;
    const TensorInfo& tensor = model.tensors()[region.tensor];
    for (const ZeroRun& run : runs[region.tensor]) {
      const int64_t bytes = run.end - run.begin;
      if (bytes < std::min(kLongEdge, region.bytes)) continue;
      const bool goes_on =
          run.begin == 0 && stretch.last == &region - 1 && stretch.end == stretch.last->end();
      if (!goes_on) {
        Judge(model, stretch, findings);
        stretch = {.first = &region, .begin = region.offset + run.begin};
      }
      stretch.last = &region;
      stretch.end = region.offset + run.end;
      stretch.weight_tensors += tensor.name.ends_with("weight") ? 1 : 0;
      stretch.whole_tensors += bytes == region.bytes ? 1 : 0;
      stretch.has_matrix |= IsMatrix(tensor);
      stretch.cuts_a_row |= IsMatrix(tensor) && CutsARow(model, region.tensor, run);
    }
  }
  Judge(model, stretch, findings);
}

}  // namespace assay
