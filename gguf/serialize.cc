#include "gguf/serialize.h"

#include <type_traits>

#include "gguf/format.h"

namespace assay {
namespace {

template <typename... Types>
void PutTyped(const std::variant<Types...>& variant, std::string& out);

template <typename T>
void Put(const T& value, std::string& out) {
  if constexpr (std::is_arithmetic_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (std::is_same_v<T, Array>) {
    PutTyped(value.items, out);
  } else if constexpr (std::is_convertible_v<T, absl::string_view>) {
    Put<uint64_t>(value.size(), out);
    out.append(value.data(), value.size());
  } else {
    Put<uint64_t>(value.size(), out);
    for (const auto& item : value) Put<typename T::value_type>(item, out);
  }
}

template <typename... Types>
void PutTyped(const std::variant<Types...>& variant, std::string& out) {
  Put(static_cast<uint32_t>(variant.index()), out);
  std::visit([&](const auto& value) { Put(value, out); }, variant);
}

}  // namespace

std::string SerializeValue(const Value& value) {
  std::string out;
  PutTyped(value, out);
  return out;
}

std::string SerializeHeader(const Metadata& metadata, std::span<const TensorInfo> tensors,
                            std::span<const int64_t> offsets) {
  std::string out(kGgufMagic);
  Put(kGgufVersion, out);
  Put<uint64_t>(tensors.size(), out);
  Put<uint64_t>(metadata.entries().size(), out);
  for (const Metadata::Entry& entry : metadata.entries()) {
    Put(entry.key, out);
    PutTyped(entry.value, out);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    Put(tensors[i].name, out);
    Put(static_cast<uint32_t>(tensors[i].shape.size()), out);
    for (const int64_t length : tensors[i].shape) Put(length, out);
    Put(static_cast<uint32_t>(tensors[i].type), out);
    Put(offsets[i], out);
  }
  return out;
}

}  // namespace assay
