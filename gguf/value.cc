#include "gguf/value.h"

namespace assay {

size_t Array::size() const {
  return std::visit([](const auto& list) { return list.size(); }, items);
}

bool Array::operator==(const Array& other) const { return items == other.items; }

std::string ValueTypeName(const Value& value) {
  static constexpr const char* kNames[] = {"u8",   "i8",     "u16",   "i16", "u32", "i32", "f32",
                                           "bool", "string", "array", "u64", "i64", "f64"};
  const auto* array = std::get_if<Array>(&value);
  return array == nullptr ? kNames[value.index()]
                          : std::string(kNames[array->items.index()]) + "[]";
}

}  // namespace assay
