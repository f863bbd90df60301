// What ds4, lucebox and llama.cpp each ask of a `deepseek4` file, and the one form that suits all.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/layer_range.h"
#include "gguf/model_source.h"

namespace assay::deepseek4 {

inline constexpr absl::string_view kArchitecture = "deepseek4";

// With the architecture's prefix.
std::string Key(absl::string_view name);

// A key that holds one number.
struct Setting {
  enum class Kind { kCount, kFloat, kFlag };
  enum Reader : unsigned { kDs4 = 1, kLucebox = 2, kLlamaCpp = 4 };

  const char* name;
  Kind kind;
  double flash;  // Its value in V4 Flash, on which ds4 insists.
  unsigned required_by;
};

std::span<const Setting> Settings();

// Empty if it is missing or of another kind.
std::optional<double> ValueOf(const Setting& setting, const Metadata& metadata);

// The keys with an item for each layer, and their items in V4 Flash.
inline constexpr char kRatios[] = "attention.compress_ratios";
inline constexpr char kRoutedClamps[] = "swiglu_clamp_exp";
inline constexpr char kSharedClamps[] = "swiglu_clamp_shexp";
inline constexpr float kFlashClamp = 10;
constexpr int64_t FlashRatio(int64_t layer) { return layer < 2 ? 0 : layer % 2 == 0 ? 4 : 128; }

// The only type that ds4 loads for a tensor. Empty for a routed expert, or a name that it lacks.
std::optional<TensorType> Ds4Type(absl::string_view name);

// The blocks for speculative decoding that llama.cpp counts among the layers, if there are any.
// ds4's files have the key that announces them, but not the blocks.
std::optional<LayerRange> DraftLayers(const Metadata& metadata,
                                      std::span<const TensorInfo> tensors);

// Gives every key the width and length that all three engines accept, and spells out those that
// one of them would assume. The model computes the same, once any DraftLayers() are pruned.
absl::Status MakePortable(std::span<const TensorInfo> tensors, Metadata& metadata);

}  // namespace assay::deepseek4
