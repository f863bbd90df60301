#include "verify/identity.h"

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "absl/strings/match.h"
#include "base/shortest.h"
#include "base/status.h"
#include "base/text.h"
#include "gguf/mix_table_format.h"
#include "gguf/serialize.h"
#include "verify/hash.h"

namespace assay {
namespace {

std::string Describe(const Value& value) {
  return std::visit(
      [&]<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, bool>) {
          return held ? "true" : "false";
        } else if constexpr (std::is_arithmetic_v<T>) {
          return Shortest(held);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return EscapeForTerminal(held);
        } else {
          const std::string stored = SerializeValue(value);
          return HexHash(std::as_bytes(std::span(stored))) + " " + ValueTypeName(value);
        }
      },
      value);
}

void Compare(absl::string_view kind, const std::map<std::string, std::string>& recorded,
             const std::map<std::string, std::string>& found, std::vector<std::string>& out) {
  for (const auto& [name, expected] : recorded) {
    const auto actual = found.find(name);
    if (actual == found.end()) {
      out.push_back(absl::StrFormat("%s %s is missing from the model", kind, name));
    } else if (actual->second != expected) {
      out.push_back(absl::StrFormat("%s %s differs: recorded %s, found %s", kind, name, expected,
                                    actual->second));
    }
  }
  for (const auto& [name, actual] : found) {
    if (!recorded.contains(name)) {
      out.push_back(absl::StrFormat("%s %s is not in the golden", kind, name));
    }
  }
}

}  // namespace

absl::StatusOr<ModelIdentity> IdentifyModel(const GgufReader& file, ThreadPool& pool,
                                            const std::stop_token& stop) {
  constexpr absl::string_view kArchitectureKey = "general.architecture";
  ModelIdentity identity;
  // Names are escaped because JSON cannot hold bytes that are not UTF-8.
  const std::string prefix = file.metadata().GetString(kArchitectureKey).value_or("") + ".";
  for (const auto& [key, value] : file.metadata().entries()) {
    if (IsMixTableKey(key)) continue;  // Codebooks count with their tensors.
    if (key == kArchitectureKey || absl::StartsWith(key, prefix)) {
      identity.metadata[EscapeForTerminal(key)] = Describe(value);
    }
  }

  const std::span<const TensorInfo> tensors = file.tensors();
  std::vector<std::span<const std::byte>> bytes(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    ASSAY_ASSIGN_OR_RETURN(bytes[i], file.TensorBytes(i));
  }
  // The largest go first, so that no thread starts on one when the others are done.
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return bytes[a].size() > bytes[b].size(); });
  std::vector<std::string> hashes(tensors.size());
  pool.ParallelFor(std::ssize(order), [&](int64_t turn, int /*worker*/) {
    if (!stop.stop_requested()) hashes[order[turn]] = HexHash(bytes[order[turn]]);
  });
  if (stop.stop_requested()) return absl::CancelledError("hashing was stopped");
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorInfo& tensor = tensors[i];
    identity.tensors[EscapeForTerminal(tensor.name)] =
        absl::StrCat(hashes[i], " ", TypeName(tensor.type), " ", FormatShape(tensor.shape),
                     IsMix(tensor.type) ? ", codebooks " + HexHash(CodebookBytes(tensor)) : "");
  }
  return identity;
}

std::vector<std::string> DescribeDifferences(const ModelIdentity& recorded,
                                             const ModelIdentity& found) {
  std::vector<std::string> differences;
  Compare("key", recorded.metadata, found.metadata, differences);
  Compare("tensor", recorded.tensors, found.tensors, differences);
  return differences;
}

}  // namespace assay
