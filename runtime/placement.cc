#include "runtime/placement.h"

#include <algorithm>
#include <map>

#include "base/status.h"
#include "base/text.h"
#include "runtime/context.h"
#include "runtime/experts/rates.h"
#include "runtime/experts/worker.h"

namespace assay {
namespace {

// The memory of one GPU or of the host, which several owners may share.
struct Memory {
  int64_t free = 0;
  int64_t reserved = 0;
  int takers = 0;  // Owners that have yet to get a range.
};

class RangeChooser {
 public:
  explicit RangeChooser(const ExpertStore& store) : store_(store), held_(store.sizes().experts) {}

  // Scratch memory in a back end is about as large as the activations that it is made from.
  absl::Status Reserve(const ExpertOwner& owner, const ContextBytes& needs) {
    Memory& memory = MemoryOf(owner);
    ASSAY_ASSIGN_OR_RETURN(const size_t free, owner.backend->FreeBytes());
    memory.free = static_cast<int64_t>(free);
    memory.reserved += static_cast<int64_t>(needs.caches + 2 * needs.activations + kSpareBytes);
    if (!owner.range) ++memory.takers;
    return absl::OkStatus();
  }

  // A given range may eat into the reserve, which is only an estimate.
  absl::Status Take(const ExpertOwner& owner, ExpertRange range) {
    if (range.first < 0 || range.count < 0 || range.count > experts() - range.first) {
      return InvalidInput("%s is to hold experts %d-%d, but the model has only 0-%d",
                          owner.device.name, range.first, range.first + (range.count - 1),
                          experts() - 1);
    }
    Memory& memory = MemoryOf(owner);
    const int64_t bytes = range.count * BytesEach(owner);
    if (bytes > memory.free) {
      return Unavailable("out of memory: experts %d-%d need %s on %s, which has %s left",
                         range.first, range.end() - 1, FormatSize(bytes), owner.device.name,
                         FormatSize(memory.free));
    }
    memory.free -= bytes;
    std::fill_n(held_.begin() + range.first, range.count, true);
    return absl::OkStatus();
  }

  // Starts at the first expert that has no owner, or earlier if there is room to spare.
  ExpertRange Choose(const ExpertOwner& owner) {
    Memory& memory = MemoryOf(owner);
    const int64_t share = std::max<int64_t>(memory.free - memory.reserved, 0) / memory.takers--;
    const int64_t each = BytesEach(owner);
    const int room =
        each == 0 ? experts() : static_cast<int>(std::min<int64_t>(share / each, experts()));
    const int first = FirstWithoutOwner();
    if (owner.overflow_only) return {first, std::min(room, experts() - first)};
    return {std::min(first, experts() - room), room};
  }

  int FirstWithoutOwner() const {
    return static_cast<int>(std::find(held_.begin(), held_.end(), false) - held_.begin());
  }

 private:
  int experts() const { return store_.sizes().experts; }

  int64_t BytesEach(const ExpertOwner& owner) const {
    return static_cast<int64_t>(store_.BytesPerExpert(*owner.backend));
  }

  Memory& MemoryOf(const ExpertOwner& owner) {
    return memories_[owner.is_gpu() ? owner.device.index : -1];
  }

  const ExpertStore& store_;
  std::vector<bool> held_;
  std::map<int, Memory> memories_;
};

absl::Status ChooseRanges(const Model& model, const ContextLimits& limits,
                          std::vector<ExpertOwner>& owners) {
  const ExpertStore& store = *model.experts();
  const ContextBytes worker = {.activations = ExpertWorker::Bytes(store.sizes(), limits.batch)};
  RangeChooser chooser(store);
  for (const ExpertOwner& owner : owners) {
    ASSAY_RETURN_IF_ERROR(
        chooser.Reserve(owner, store.IsMain(owner) ? Context::Bytes(model, limits) : worker));
  }
  bool all_given = true;
  for (const ExpertOwner& owner : owners) {
    if (owner.range) ASSAY_RETURN_IF_ERROR(chooser.Take(owner, *owner.range));
    all_given = all_given && owner.range;
  }
  for (ExpertOwner& owner : owners) {
    if (owner.range) continue;
    ASSAY_RETURN_IF_ERROR(chooser.Take(owner, owner.range.emplace(chooser.Choose(owner))));
  }
  const int orphan = chooser.FirstWithoutOwner();
  const int experts = store.sizes().experts;
  if (orphan == experts) return absl::OkStatus();
  if (all_given) return InvalidInput("expert %d of 0-%d has no owner", orphan, experts - 1);
  return Unavailable("out of memory: no owner has room for expert %d of 0-%d, beside %d tokens",
                     orphan, experts - 1, limits.capacity);
}

}  // namespace

absl::Status PlaceExperts(Model& model, std::vector<ExpertOwner> owners,
                          const ContextLimits& limits) {
  ExpertStore* store = model.experts();
  if (store == nullptr) return InvalidInput("the model has no routed experts to place");
  ASSAY_RETURN_IF_ERROR(ChooseRanges(model, limits, owners));
  std::erase_if(owners, [](const ExpertOwner& owner) { return owner.range->count == 0; });
  ASSAY_RETURN_IF_ERROR(store->Load(owners));

  int copies = 0;
  for (const Holding& holding : store->holdings()) copies += holding.range().count;
  const auto has_rates = [](const ExpertOwner& owner) { return owner.rates.has_value(); };
  if (copies == store->sizes().experts || std::ranges::all_of(owners, has_rates)) {
    return absl::OkStatus();
  }
  for (Holding& holding : store->holdings()) {
    const absl::StatusOr<Rates> rates = MeasureRates(*store, holding, limits.batch);
    ASSAY_RETURN_IF_ERROR(WithContext(rates.status(), holding.owner.device.name));
    holding.owner.rates = *rates;
  }
  return absl::OkStatus();
}

}  // namespace assay
