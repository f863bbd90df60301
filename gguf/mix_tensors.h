// Which tensors may have type 105 or 106, and which table then holds their codebooks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "gguf/model_source.h"

namespace assay {

// lucebox reads the tables of this architecture alone.
inline constexpr absl::string_view kLuceboxArchitecture = "deepseek4";

// Whether a new tensor of this name, shape and mixed type can have a table. The error says why not.
absl::Status CheckMixTensor(absl::string_view architecture, const TensorInfo& tensor);

// How many `codebooks` a tensor of a mixed type needs: one for each expert, or else one.
int64_t CountCodebooks(const TensorInfo& tensor);

// The levels in each codebook of a mixed type.
constexpr int MixLevelCount(TensorType type) { return type == TensorType::kQ3_1_MIX ? 8 : 4; }

// What a hash of the tensor covers after its blocks: each expert's mode, then its levels.
std::vector<std::byte> CodebookBytes(const TensorInfo& tensor);

enum class MixTable {
  kGumix,  // Experts of type 106.
  kP4mix,  // Down experts of type 105.
  kDmix,   // Attention matrices of deepseek4.
  kDmix2,  // Any matrix of another architecture, by its name.
};
inline constexpr MixTable kMixTables[] = {MixTable::kGumix, MixTable::kP4mix, MixTable::kDmix,
                                          MixTable::kDmix2};

// How a table refers to a tensor. dmix2 uses neither number.
struct MixPlace {
  MixTable table{};
  uint32_t layer = 0;
  uint32_t matrix = 0;  // gumix's surface, or dmix's class.
};

inline constexpr uint32_t kDownExperts = 2;
inline constexpr uint32_t kGroupedOutput = 3;  // attn_output_a.

// Whether an entry of gumix or p4mix can have this shape.
bool FitsExpertTable(int64_t columns, int64_t rows, int64_t experts);

// Empty if no table can refer to that tensor.
std::optional<MixPlace> FindMixPlace(absl::string_view architecture, const TensorInfo& tensor);

// The name of the tensor at a place; empty if its matrix does not exist in that architecture.
std::optional<std::string> NameAtMixPlace(absl::string_view architecture, const MixPlace& place);

// As CheckMixTensor(), but also admits the matrices of dmix2, which we carry along and never make.
absl::Status CheckStoredMixTensor(absl::string_view architecture, const TensorInfo& tensor);

}  // namespace assay
