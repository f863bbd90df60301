// The bytes of the tables that hold the codebooks of types 105 and 106.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"
#include "gguf/mix_tensors.h"

namespace assay {

inline constexpr int64_t kMaxMixTableBytes = 64 << 20;

// What a model's metadata says that bears on its tables.
struct MixScope {
  static MixScope Of(const Metadata& metadata);

  std::string architecture;
  std::optional<int64_t> layers;
  int64_t output_groups = 1;  // The slices of attn_output_a.

  bool operator==(const MixScope& other) const = default;
};

// Such as "p4mix".
absl::string_view MixTableName(MixTable table);

// Such as "deepseek4.p4mix.sidecar".
std::string MixTableKey(absl::string_view architecture, MixTable table);

// Under any architecture.
bool IsMixTableKey(absl::string_view key);

using CodebooksByTensor = absl::flat_hash_map<std::string, std::vector<MixCodebooks>>;

// The codebooks of the model's tensors that the table has entries for. `find` gives the tensor of
// a name, or null. Accepts and refuses the same tables as lucebox.
absl::StatusOr<CodebooksByTensor> ParseMixTable(
    MixTable table, absl::string_view bytes, const MixScope& scope,
    absl::FunctionRef<const TensorInfo*(const std::string&)> find);

// Each tensor must belong in that table, and have its codebooks.
absl::StatusOr<std::vector<uint8_t>> SerializeMixTable(MixTable table,
                                                       std::span<const TensorInfo* const> tensors,
                                                       const MixScope& scope);

}  // namespace assay
