#include "gguf/serialize.h"

#include <algorithm>
#include <type_traits>

#include "gguf/format.h"
#include "gguf/read_options.h"

namespace assay {
namespace {

struct Serializer {
  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      out.append(reinterpret_cast<const char*>(&value), sizeof(value));
      if (big_endian) std::reverse(out.end() - sizeof(value), out.end());
    } else if constexpr (std::is_same_v<T, Array>) {
      PutTyped(value.items);
    } else if constexpr (std::is_convertible_v<T, absl::string_view>) {
      Put<uint64_t>(value.size());
      out.append(value.data(), value.size());
    } else {
      Put<uint64_t>(value.size());
      for (const auto& item : value) Put<typename T::value_type>(item);
    }
  }

  template <typename... Types>
  void PutTyped(const std::variant<Types...>& variant) {
    Put(static_cast<uint32_t>(variant.index()));
    std::visit([this](const auto& value) { this->Put(value); }, variant);
  }

  std::string out;
  bool big_endian = false;
};

}  // namespace

std::string SerializeValue(const Value& value) {
  Serializer file;
  file.PutTyped(value);
  return std::move(file.out);
}

std::string SerializeHeader(const Metadata& metadata, std::span<const TensorInfo> tensors,
                            std::span<const int64_t> offsets, bool big_endian) {
  Serializer file = {std::string(kGgufMagic), big_endian};
  file.Put(kGgufVersion);
  file.Put<uint64_t>(tensors.size());
  file.Put<uint64_t>(metadata.entries().size());
  for (const Metadata::Entry& entry : metadata.entries()) {
    file.Put(entry.key);
    file.PutTyped(entry.value);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    file.Put(tensors[i].name);
    file.Put(static_cast<uint32_t>(tensors[i].shape.size()));
    for (const int64_t length : tensors[i].shape) file.Put(length);
    file.Put(static_cast<uint32_t>(StoredType(tensors[i].type)));
    file.Put(offsets[i]);
  }
  return std::move(file.out);
}

}  // namespace assay
