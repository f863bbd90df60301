#include "gguf/mix_tensors.h"

#include <algorithm>
#include <span>

#include "base/status.h"
#include "gguf/roles.h"

namespace assay {
namespace {

// By their numbers in the tables. The fused matrix is our addition, for other architectures.
constexpr const char* kExpertMatrices[] = {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps",
                                           "ffn_gate_up_exps"};
constexpr const char* kAttentionMatrices[] = {"attn_q_a", "attn_q_b", "attn_kv", "attn_output_a",
                                              "attn_output_b"};

// lucebox's kernels fetch aligned windows of this many weights.
constexpr int64_t kWindow = 128;

std::span<const char* const> MatricesOf(absl::string_view architecture, MixTable table) {
  const bool lucebox = architecture == kLuceboxArchitecture;
  if (table == MixTable::kDmix) return std::span(kAttentionMatrices).first(lucebox ? 5 : 0);
  return std::span(kExpertMatrices).first(lucebox ? 3 : 4);
}

std::optional<MixPlace> FindByName(absl::string_view architecture, MixTable table,
                                   const std::string& name) {
  const std::optional<int> layer = LayerOf(name);
  if (!layer) return std::nullopt;
  for (MixPlace place = {table, static_cast<uint32_t>(*layer)};; ++place.matrix) {
    const std::optional<std::string> found = NameAtMixPlace(architecture, place);
    if (!found) return std::nullopt;
    if (*found == name) return place;
  }
}

absl::Status Refuse(const TensorInfo& tensor, absl::string_view reason) {
  return InvalidInput("tensor %s cannot be %s: %s", tensor.name, TypeName(tensor.type), reason);
}

absl::Status RefuseName(absl::string_view architecture, const TensorInfo& tensor) {
  const bool three_bits = tensor.type == TensorType::kQ3_1_MIX;
  return Refuse(tensor,
                absl::StrCat("tables exist only for ", three_bits ? "down experts" : "experts",
                             architecture == kLuceboxArchitecture ? " and attention" : ""));
}

}  // namespace

int64_t CountCodebooks(const TensorInfo& tensor) {
  return tensor.shape.size() > 2 ? tensor.shape[2] : 1;
}

std::vector<std::byte> CodebookBytes(const TensorInfo& tensor) {
  std::vector<std::byte> bytes;
  for (const MixCodebooks& expert : tensor.codebooks) {
    bytes.push_back(static_cast<std::byte>(expert.mode));
    for (const auto& book : expert.levels) {
      std::ranges::copy(std::as_bytes(std::span(book).first(MixLevelCount(tensor.type))),
                        std::back_inserter(bytes));
    }
  }
  return bytes;
}

bool FitsExpertTable(int64_t columns, int64_t rows, int64_t experts) {
  return std::min({columns, rows, experts}) >= 1 && std::max(columns, rows) <= 1 << 20 &&
         experts <= 1 << 16;
}

std::optional<std::string> NameAtMixPlace(absl::string_view architecture, const MixPlace& place) {
  const std::span<const char* const> matrices = MatricesOf(architecture, place.table);
  if (place.matrix >= matrices.size()) return std::nullopt;
  return absl::StrCat("blk.", place.layer, ".", matrices[place.matrix], ".weight");
}

std::optional<MixPlace> FindMixPlace(absl::string_view architecture, const TensorInfo& tensor) {
  if (std::optional<MixPlace> place = FindByName(architecture, MixTable::kGumix, tensor.name)) {
    if (tensor.type == TensorType::kQ2_1_MIX) return place;
    place->table = MixTable::kP4mix;
    return place->matrix == kDownExperts ? place : std::nullopt;
  }
  if (architecture == kLuceboxArchitecture) {
    return FindByName(architecture, MixTable::kDmix, tensor.name);
  }
  return tensor.shape.size() == 2 ? std::optional(MixPlace{MixTable::kDmix2}) : std::nullopt;
}

absl::Status CheckStoredMixTensor(absl::string_view architecture, const TensorInfo& tensor) {
  const std::optional<MixPlace> place = FindMixPlace(architecture, tensor);
  if (!place) return RefuseName(architecture, tensor);
  const bool dense = place->table == MixTable::kDmix || place->table == MixTable::kDmix2;
  if (!dense && architecture.empty()) return Refuse(tensor, "the model names no architecture");
  const int64_t experts = dense ? 1 : CountCodebooks(tensor);
  const int64_t rows = tensor.shape.size() > 1 ? tensor.shape[1] : 1;
  if (tensor.elements() == 0 || tensor.rows() != rows * experts ||
      (!dense && !FitsExpertTable(tensor.columns(), rows, experts))) {
    return Refuse(tensor, "its table has no room for the shape " + FormatShape(tensor.shape));
  }
  const bool windowed = place->table == MixTable::kDmix2 || (architecture == kLuceboxArchitecture &&
                                                             tensor.type == TensorType::kQ2_1_MIX);
  const int64_t unit = windowed ? kWindow : FindType(tensor.type)->block_size;
  if (tensor.columns() % unit == 0) return absl::OkStatus();
  return Refuse(tensor,
                absl::StrFormat("its rows of %d are not a multiple of %d", tensor.columns(), unit));
}

absl::Status CheckMixTensor(absl::string_view architecture, const TensorInfo& tensor) {
  const std::optional<MixPlace> place = FindMixPlace(architecture, tensor);
  if (place && place->table == MixTable::kDmix2) return RefuseName(architecture, tensor);
  return CheckStoredMixTensor(architecture, tensor);
}

}  // namespace assay
