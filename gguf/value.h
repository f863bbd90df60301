// The values that GGUF metadata can hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"

namespace assay {

// Strings packed into one buffer, so that a vocabulary costs two allocations. They hold any bytes.
class StringArray {
 public:
  using value_type = absl::string_view;

  class Iterator {
   public:
    Iterator(const StringArray* array, size_t index) : array_(array), index_(index) {}
    absl::string_view operator*() const { return (*array_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    bool operator==(const Iterator& other) const = default;

   private:
    const StringArray* array_;
    size_t index_;
  };

  StringArray() = default;
  explicit StringArray(const std::vector<std::string>& items) {
    for (const std::string& item : items) push_back(item);
  }
  // `ends` holds, in rising order, where in `bytes` each string ends.
  StringArray(std::string bytes, std::vector<size_t> ends)
      : bytes_(std::move(bytes)), ends_(std::move(ends)) {}

  size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }
  absl::string_view operator[](size_t index) const {
    const size_t start = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + start, ends_[index] - start};
  }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  void push_back(absl::string_view item) {
    bytes_.append(item.data(), item.size());
    ends_.push_back(bytes_.size());
  }

  bool operator==(const StringArray& other) const = default;

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

// In both variants, an alternative's index is its type's id in the file.
struct Array {
  std::variant<std::vector<uint8_t>, std::vector<int8_t>, std::vector<uint16_t>,
               std::vector<int16_t>, std::vector<uint32_t>, std::vector<int32_t>,
               std::vector<float>, std::vector<bool>, StringArray, std::vector<Array>,
               std::vector<uint64_t>, std::vector<int64_t>, std::vector<double>>
      items;

  size_t size() const;
  bool operator==(const Array& other) const;
};

using Value = std::variant<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, float, bool,
                           std::string, Array, uint64_t, int64_t, double>;

// Such as "u32", "string" or "f32[]".
std::string ValueTypeName(const Value& value);

}  // namespace assay
