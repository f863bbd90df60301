#include "inspect/metadata_diff.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "gguf/mix_table_format.h"
#include "inspect/describe.h"

namespace assay {
namespace {

// The first item or byte at which two values of one type differ. Floats are compared as bits, so
// that a NaN equals itself.
template <typename T>
std::optional<size_t> FirstDifference(const T& a, const T& b) {
  if constexpr (std::is_arithmetic_v<T>) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    return std::memcmp(&a, &b, sizeof(T)) == 0 ? std::nullopt : std::optional<size_t>(0);
  } else if constexpr (std::is_same_v<T, Array>) {
    return FirstDifference(a.items, b.items);
  } else if constexpr (requires { a.index(); }) {
    if (a.index() != b.index()) return 0;
    return std::visit(
        [&]<typename Held>(const Held& held) { return FirstDifference(held, std::get<Held>(b)); },
        a);
  } else {
    const size_t common = std::min(a.size(), b.size());
    for (size_t i = 0; i < common; ++i) {
      if (FirstDifference<typename T::value_type>(a[i], b[i])) return i;
    }
    return a.size() == b.size() ? std::nullopt : std::optional(common);
  }
}

Cell ValueCell(const Value* value, size_t from) {
  return value == nullptr
             ? Cell()
             : TextCell(absl::StrCat(ValueTypeName(*value), " ", PreviewOfValue(*value, from)));
}

}  // namespace

Table MetadataDiff(const Metadata& a, const Metadata& b) {
  Table table = {"metadata", {{"Key", "key"}, {"", "first_difference"}, {"A", "a"}, {"B", "b"}}};
  const auto add = [&](const std::string& key, size_t from) {
    if (IsMixTableKey(key)) return;  // Codebooks are compared with their tensors.
    table.rows.push_back({TextCell(key), IntegerCell(static_cast<int64_t>(from)),
                          ValueCell(a.Find(key), from), ValueCell(b.Find(key), from)});
  };
  for (const auto& [key, value] : a.entries()) {
    const Value* other = b.Find(key);
    const std::optional<size_t> from = other == nullptr ? 0 : FirstDifference(value, *other);
    if (from) add(key, *from);
  }
  for (const Metadata::Entry& entry : b.entries()) {
    if (!a.Has(entry.key)) add(entry.key, 0);
  }
  return table;
}

}  // namespace assay
