#include "quantize/choose/menu.h"

#include <algorithm>
#include <map>

#include "base/status.h"
#include "kernels/encode/encoded_blocks.h"
#include "quantize/fallback.h"

namespace assay {
namespace {

using enum TensorType;

// Q4_0 is never better than IQ4_NL. The small blocks meet more finely rounded inputs than the rest.
constexpr TensorType kUsualTypes[] = {kIQ2_XXS, kIQ2_XS, kIQ2_S,  kQ2_K, kIQ3_XXS, kIQ3_S,
                                      kQ3_K,    kIQ4_XS, kIQ4_NL, kQ4_K, kQ4_1,    kQ5_0,
                                      kQ5_K,    kQ5_1,   kQ6_K,   kQ8_0};

std::vector<TensorType> UsualTypes(const TensorInfo& tensor, std::optional<Engine> engine) {
  std::vector<TensorType> types(std::begin(kUsualTypes), std::end(kUsualTypes));
  if (engine == Engine::kLucebox) types.insert(types.end(), {kQ2_1_MIX, kQ3_1_MIX});
  const TensorType own = tensor.type == kF32 ? kF16 : tensor.type;
  if (EncodedGgmlBlocks::Has(own) && std::ranges::count(types, own) == 0) types.push_back(own);
  return types;
}

MenuItem ItemOf(size_t index, const TensorInfo& tensor, absl::string_view architecture,
                std::span<const TensorType> types) {
  MenuItem item = {{index}};
  for (const TensorType type : types) {
    if (FitsRows(type, tensor, architecture)) item.options.push_back({type});
  }
  return item;
}

// ds4 fixes every type but the experts', and runs only some sets of those.
absl::StatusOr<std::vector<MenuItem>> Ds4Menu(const ExplainedPlan& plan, const TypeLimits& limits) {
  std::map<int, MenuItem> layers;
  for (const Roles role : kExpertRoles) {
    for (size_t i = 0; i < plan.reasons.size(); ++i) {
      if (plan.reasons[i].roles == role)
        layers[LayerOf(plan.plan.tensors[i].name).value_or(0)].tensors.push_back(i);
    }
  }
  std::vector<MenuItem> menu;
  for (auto& [layer, item] : layers) {
    const auto allows = [&](size_t tensor, TensorType type) {
      if (plan.reasons[tensor].pinned) return plan.plan.tensors[tensor].type == type;
      return limits.types.empty() || std::ranges::count(limits.types, type) > 0;
    };
    for (const ExpertTypes& types : Ds4ExpertTypes(*limits.engine)) {
      if (std::ranges::equal(item.tensors, types, allows))
        item.options.emplace_back(types.begin(), types.end());
    }
    if (item.options.empty()) {
      return InvalidInput("%s runs none of the types that are left for the experts of layer %d",
                          EngineName(*limits.engine), layer);
    }
    menu.push_back(std::move(item));
  }
  return menu;
}

}  // namespace

absl::StatusOr<std::vector<MenuItem>> MakeMenu(const ModelSource& source, const ExplainedPlan& plan,
                                               bool has_preset, const TypeLimits& limits) {
  if (limits.engine && IsDs4(*limits.engine)) return Ds4Menu(plan, limits);
  const std::string architecture =
      plan.plan.metadata.GetString("general.architecture").value_or("");
  std::vector<MenuItem> menu;
  bool limits_apply = limits.types.empty();
  for (size_t i = 0; i < plan.reasons.size(); ++i) {
    const TensorInfo& tensor = source.tensors()[plan.plan.tensors[i].source];
    if (plan.reasons[i].roles == 0 || plan.reasons[i].pinned || tensor.elements() == 0) continue;
    MenuItem item = ItemOf(i, tensor, architecture, limits.types);
    limits_apply = limits_apply || !item.options.empty();
    if (item.options.empty() && (limits.types.empty() || !has_preset))
      item = ItemOf(i, tensor, architecture, UsualTypes(tensor, limits.engine));
    if (!item.options.empty()) menu.push_back(std::move(item));
  }
  if (!limits_apply)
    return InvalidInput("none of the types in --types fits a tensor that is not pinned");
  return menu;
}

}  // namespace assay
