// Checks that need only the header: that the model is whole, and that llama.cpp would read it.

#include <cmath>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "gguf/fork_types.h"
#include "gguf/roles.h"
#include "inspect/check/check.h"
#include "inspect/layout.h"
#include "inspect/scan.h"

namespace assay {
namespace {

void CheckKeys(const Metadata& metadata, Findings& findings) {
  for (const auto& [key, value] : metadata.entries()) {
    const auto* array = std::get_if<Array>(&value);
    if (array != nullptr && std::holds_alternative<std::vector<Array>>(array->items)) {
      findings.Warn("portability", "llama.cpp refuses nested arrays, as in %s", key);
    }
    const bool is_float =
        std::holds_alternative<float>(value) || std::holds_alternative<double>(value);
    if (is_float && std::isnan(metadata.GetFloat(key).value_or(0))) {
      findings.Fault("non-finite", "the value of %s is NaN", key);
    }
  }
}

void CheckPortability(const GgufIndex& model, Findings& findings) {
  constexpr size_t kMaxNameBytes = 63;
  constexpr size_t kMaxDimensions = 4;
  if (model.parts().front().big_endian) {
    findings.Warn("portability", "the file is big-endian; llama.cpp reads only its host's order");
  }
  for (const TensorInfo& tensor : model.tensors()) {
    if (tensor.name.size() > kMaxNameBytes || tensor.shape.size() > kMaxDimensions) {
      findings.Warn("portability",
                    "llama.cpp takes names of %d bytes and %d dimensions; %s has more",
                    kMaxNameBytes, kMaxDimensions, tensor.name);
    }
  }
  const std::vector<Region> regions = Regions(model);
  for (size_t i = 1; i < regions.size(); ++i) {
    const Region& before = regions[i - 1];
    if (regions[i].kind != Region::Kind::kTensor) continue;
    if (before.unused > 0 ||
        (before.kind == regions[i].kind && before.tensor > regions[i].tensor)) {
      findings.Warn("portability",
                    "llama.cpp wants tensors in listed order and without gaps; %s is not",
                    model.tensors()[regions[i].tensor].name);
      return;
    }
  }
}

void CheckTypes(const GgufIndex& model, Findings& findings) {
  std::map<TensorType, int64_t> unreadable;
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const TensorInfo& tensor = model.tensors()[i];
    if (!HasValues(model, i) && !IsMix(tensor.type)) ++unreadable[tensor.type];
    const ForkType* fork = FindForkType(tensor.type);
    if (fork != nullptr && !model.location(i).exact) {
      findings.Warn("size", "the %d bytes of %s do not fit %s's %s: another fork's, or cut short",
                    model.location(i).bytes, tensor.name, kForkName, fork->name);
    }
  }
  for (const auto& [type, count] : unreadable) {
    const ForkType* fork = FindForkType(type);
    findings.Warn("unchecked", "cannot decode %s%s (tensors: %d)", TypeName(type),
                  fork == nullptr ? "" : absl::StrFormat(" of %s", kForkName), count);
  }
}

void CheckExperts(const GgufIndex& model, const std::string& architecture, Findings& findings) {
  const std::string key = architecture + ".expert_count";
  const int64_t experts = model.metadata().GetInt(key).value_or(0);
  for (const TensorInfo& tensor : model.tensors()) {
    if (experts == 0 || (RolesOf(tensor, false) & role::kExperts) == 0) continue;
    if (const int64_t held = tensor.rows() / std::max<int64_t>(tensor.shape[1], 1);
        held != experts) {
      findings.Fault("experts", "%s is %d, but %s has %d", key, experts, tensor.name, held);
    }
  }
}

using Layers = std::map<int, std::set<std::string>>;  // The names in each, without "blk.N".

// Sorts layers by the keys that give some of them other tensors.
std::map<std::vector<int64_t>, Layers> GroupLayers(const Layers& layers, const Metadata& metadata,
                                                   const std::string& architecture) {
  const auto number = [&](const char* key) {
    return std::clamp<int64_t>(metadata.GetInt(architecture + key).value_or(0), 0, INT32_MAX);
  };
  const int64_t first_shared = number(".block_count") - number(".attention.shared_kv_layers");
  const std::vector<int64_t> ratios = metadata.GetInts(architecture + ".attention.compress_ratios")
                                          .value_or(std::vector<int64_t>());
  const auto* pattern =
      std::get_if<Array>(metadata.Find(architecture + ".attention.sliding_window_pattern"));
  const auto* sliding =
      pattern == nullptr ? nullptr : std::get_if<std::vector<bool>>(&pattern->items);
  std::map<std::vector<int64_t>, Layers> groups;
  for (const auto& [layer, names] : layers) {
    groups[{layer < number(".hash_layer_count"), layer >= first_shared,
            layer < std::ssize(ratios) ? ratios[layer] : 0,
            sliding != nullptr && layer < std::ssize(*sliding) && (*sliding)[layer]}][layer] =
        names;
  }
  return groups;
}

// Hybrid models have layers of several kinds, so only a tensor that one layer alone lacks, among
// layers that are otherwise the same, is taken to be lost.
void CheckLayersAgree(const Layers& layers, const Layers& all, Findings& findings) {
  std::map<std::set<std::string>, size_t> kinds;
  for (const auto& [layer, names] : layers) ++kinds[names];
  if (kinds.size() != 2) return;
  for (const auto& [layer, names] : layers) {
    const std::set<std::string>& usual =
        (kinds.begin()->first == names ? kinds.rbegin()->first : kinds.begin()->first);
    if (kinds[names] != 1 || !std::ranges::includes(usual, names)) continue;
    // The first and last layers of some architectures are special by design.
    const bool inner = layer != all.begin()->first && layer != all.rbegin()->first;
    for (const std::string& name : usual) {
      if (names.contains(name)) continue;
      const std::string message =
          absl::StrFormat("blk.%d%s is missing, though every other layer%s has it", layer, name,
                          layers.size() == all.size() ? "" : " of its kind");
      inner || RolesOf({name, TensorType::kF32, {2, 2}}, false) != 0
          ? findings.Fault("missing", "%s", message)
          : findings.Warn("missing", "%s", message);
    }
  }
}

void CheckLayers(const GgufIndex& model, const std::string& architecture, Findings& findings) {
  const std::string key = architecture + ".block_count";
  const int64_t count = model.metadata().GetInt(key).value_or(0);
  Layers layers;
  for (const TensorInfo& tensor : model.tensors()) {
    if (const std::optional<int> layer = LayerOf(tensor.name)) {
      layers[*layer].emplace(absl::ClippedSubstr(tensor.name, tensor.name.find('.', 4)));
    }
  }
  if (count <= 0 || layers.empty()) return;
  int64_t next = 0;
  const auto expect = [&](int64_t layer) {
    if (layer == next + 1) findings.Fault("missing", "layer %d of %d has no tensors", next, count);
    if (layer > next + 1) {
      findings.Fault("missing", "layers %d to %d of %d have no tensors", next, layer - 1, count);
    }
    next = layer + 1;
  };
  for (const auto& entry : layers) {
    if (entry.first < count) expect(entry.first);
  }
  // Layers that predict further tokens are often left out.
  const int64_t optional =
      model.metadata().GetInt(architecture + ".nextn_predict_layers").value_or(0);
  expect(std::min<int64_t>(count, INT32_MAX) - std::clamp<int64_t>(optional, 0, count));
  if (layers.rbegin()->first >= count) {
    findings.Fault("layers", "%s is %d, but layer %d has tensors", key, count,
                   layers.rbegin()->first);
  }
  if (model.metadata().Has("tokenizer.ggml.tokens") && !model.FindTensor("token_embd.weight")) {
    findings.Fault("missing", "token_embd.weight is missing");
  }
  for (const auto& [kind, group] : GroupLayers(layers, model.metadata(), architecture)) {
    CheckLayersAgree(group, layers, findings);
  }
}

}  // namespace

void CheckStructure(const GgufIndex& model, Findings& findings) {
  const Metadata& metadata = model.metadata();
  CheckKeys(metadata, findings);
  CheckPortability(model, findings);
  CheckTypes(model, findings);
  // An adapter, an importance matrix or one part of a set need not be whole.
  if (metadata.GetString("general.type").value_or("model") != "model" ||
      metadata.GetInt("split.count").value_or(0) > 1) {
    return;
  }
  if (model.tensors().empty()) findings.Warn("missing", "the file has metadata, but no tensors");
  const absl::StatusOr<std::string> architecture = metadata.GetString("general.architecture");
  if (architecture.ok()) {
    CheckLayers(model, *architecture, findings);
    CheckExperts(model, *architecture, findings);
  } else {
    findings.Warn("missing", "%s", architecture.status().message());
  }
}

}  // namespace assay
