// The keys and values at the head of a GGUF file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/value.h"

namespace assay {

// Keys are unique, and stay in the order in which they were first set.
class Metadata {
 public:
  struct Entry {
    std::string key;
    Value value;

    bool operator==(const Entry& other) const;
  };

  std::span<const Entry> entries() const { return entries_; }
  const Value* Find(absl::string_view key) const;
  bool Has(absl::string_view key) const { return Find(key) != nullptr; }

  // A missing key or a value of another kind is an error that names the key. Writers disagree on
  // widths, so integers may have any, and floats may be any number.
  absl::StatusOr<int64_t> GetInt(absl::string_view key) const;
  absl::StatusOr<double> GetFloat(absl::string_view key) const;
  absl::StatusOr<bool> GetBool(absl::string_view key) const;
  absl::StatusOr<std::string> GetString(absl::string_view key) const;
  absl::StatusOr<std::vector<int64_t>> GetInts(absl::string_view key) const;
  absl::StatusOr<std::vector<float>> GetFloats(absl::string_view key) const;
  // The array lasts until the next change.
  absl::StatusOr<const StringArray*> GetStrings(absl::string_view key) const;

  // These give `fallback` for a missing key. A value of another kind is still an error.
  absl::StatusOr<int64_t> GetInt(absl::string_view key, int64_t fallback) const;
  absl::StatusOr<double> GetFloat(absl::string_view key, double fallback) const;
  absl::StatusOr<bool> GetBool(absl::string_view key, bool fallback) const;
  absl::StatusOr<std::string> GetString(absl::string_view key, absl::string_view fallback) const;

  // The C++ type is the stored one: Set("a", uint32_t{1}), Set("b", 1e-5F), Set("c", "text").
  void Set(absl::string_view key, Value value);
  void Set(absl::string_view key, StringArray items) { Set(key, Array{std::move(items)}); }
  void Set(absl::string_view key, const std::vector<std::string>& items) {
    Set(key, StringArray(items));
  }
  template <typename T>
  void Set(absl::string_view key, std::vector<T> items) {
    Set(key, Array{std::move(items)});
  }

  // False if there was no such key.
  bool Remove(absl::string_view key);

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace assay
