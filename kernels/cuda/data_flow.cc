#include "kernels/cuda/data_flow.h"

#include <algorithm>

namespace assay::cuda {
namespace {

constexpr int kFloatBytes = sizeof(float);

int64_t Overlap(const DataFlow::Range& a, const DataFlow::Range& b) {
  return std::max<int64_t>(0, std::min(a.end, b.end) - std::max(a.first, b.first));
}

}  // namespace

bool DataFlow::CanWrite(const Result& result) const {
  const auto is_read = [&](const Range& range) { return Overlap(range, result.range) > 0; };
  const auto gives_way = [&](const Written& old) {
    if (Overlap(old.range, result.range) == 0) return true;
    return old.range == result.range && old.mailable && result.mailable &&
           (result.combines ? old.outlet->mail_at >= 0 : !old.old_is_read);
  };
  return std::ranges::none_of(read_, is_read) && std::ranges::all_of(written_, gives_way);
}

std::optional<int> DataFlow::Read(const Range& range) {
  const std::optional<int> mail = MailOf(range);
  if (!mail) read_.push_back(range);
  return mail;
}

void DataFlow::Write(const Result& result, Outlet& outlet) {
  const Range& range = result.range;
  outlet = {};
  Written written = {range, &outlet, result.mailable, result.combines};
  if (const auto old = std::ranges::find(written_, range, &Written::range); old != written_.end()) {
    old->outlet->superseded = true;
    if (result.combines) outlet.old_at = old->outlet->mail_at;
    written.old_is_read = old->old_is_read;
    written_.erase(old);
  }
  written_.push_back(written);

  // The copy is aligned as the range is, and so the copies of neighbours are neighbours.
  const int64_t start = used_ + ((range.first / kFloatBytes - used_) & (kAlignment - 1));
  const int64_t end = start + (range.end - range.first) / kFloatBytes;
  if (!result.mailable || end > capacity_) return;
  outlet.mail_at = static_cast<int>(start);
  used_ = static_cast<int>(end);
}

void DataFlow::Withhold(const Range& range) {
  std::ranges::find(written_, range, &Written::range)->mailable = false;
}

bool DataFlow::IsWritten(const Range& range) const {
  return std::ranges::any_of(written_,
                             [&](const Written& old) { return Overlap(old.range, range) > 0; });
}

std::optional<int> DataFlow::MailOf(const Range& range) const {
  std::optional<int> start;
  int64_t covered = 0;
  for (const Written& old : written_) {
    if (Overlap(old.range, range) == 0) continue;
    const int at =
        old.outlet->mail_at + static_cast<int>((range.first - old.range.first) / kFloatBytes);
    if (!old.mailable || old.outlet->mail_at < 0 || at != start.value_or(at)) return std::nullopt;
    start = at;
    covered += Overlap(old.range, range);
  }
  return covered == range.end - range.first ? start : std::nullopt;
}

}  // namespace assay::cuda
