#include "tests/gguf/random_model.h"

#include "absl/strings/str_cat.h"

namespace assay {
namespace {

template <typename T>
T RandomItem(Random& random);

template <typename Variant, size_t... kIndices>
Variant RandomAlternative(Random& random, std::index_sequence<kIndices...> /*all*/) {
  const size_t chosen = random.Bits() % sizeof...(kIndices);
  Variant variant;
  const auto fill = [&]<typename T>(T& held) { held = RandomItem<T>(random); };
  ((chosen == kIndices ? fill(variant.template emplace<kIndices>()) : void()), ...);
  return variant;
}

constexpr auto kValueTypes = std::make_index_sequence<std::variant_size_v<Value>>();

template <typename T>
T RandomItem(Random& random) {
  if constexpr (std::is_floating_point_v<T>) {
    return random.Normal();
  } else if constexpr (std::is_same_v<T, bool>) {
    return random.Int(0, 1) == 1;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(random.Bits());
  } else if constexpr (std::is_same_v<T, Array>) {
    return {RandomAlternative<decltype(Array::items)>(random, kValueTypes)};
  } else {
    using Item =
        std::conditional_t<std::is_same_v<T, StringArray>, std::string, typename T::value_type>;
    T list;
    for (int64_t left = random.Int(0, 5); left > 0; --left)
      list.push_back(RandomItem<Item>(random));
    return list;
  }
}

}  // namespace

MemorySource RandomContainer(Random& random) {
  MemorySource model;
  Metadata& metadata = model.mutable_metadata();
  if (random.Int(0, 1) == 1) metadata.Set("general.alignment", uint32_t{8} << random.Int(0, 9));
  for (int64_t i = random.Int(0, 8); i > 0; --i) {
    metadata.Set(absl::StrCat("value.", i), RandomAlternative<Value>(random, kValueTypes));
    metadata.Set(absl::StrCat("array.", i), RandomItem<Array>(random));
  }
  for (int64_t i = random.Int(0, 5); i > 0; --i) {
    const TypeInfo& type = KnownTypes()[random.Bits() % KnownTypes().size()];
    if (IsMix(type.type)) continue;  // These need certain names.
    TensorInfo tensor = {
        absl::StrCat("tensor.", i), type.type, {type.block_size * random.Int(1, 2)}};
    for (int64_t axes = random.Int(0, 3); axes > 0; --axes)
      tensor.shape.push_back(random.Int(0, 3));
    model.Add(tensor, random.Bytes(tensor.bytes()));
  }
  return model;
}

}  // namespace assay
