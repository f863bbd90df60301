#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "kernels/cases/op_cases.h"

namespace assay {

// The operands of one case, on a back end.
class Operands {
 public:
  explicit Operands(Backend& backend)
      : backend_(backend), fault_{Copy(std::vector{Fault::kNone}), kTestSite} {}

  Fault fault() const { return fault_; }

  std::byte* Allocate(size_t bytes) {
    return buffers_.emplace_back(backend_.Allocate(bytes).value()).get();
  }

  template <typename T>
  T* Copy(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    std::byte* copy = Allocate(values.size() * sizeof(T));
    backend_.Write(copy, std::as_bytes(std::span(values)));
    return reinterpret_cast<T*>(copy);
  }

  Norm Copy(const HostNorm& norm) {
    return {Copy(norm.weight), Copy(norm.bias), HostNorm::kEpsilon, !norm.bias.empty()};
  }

  void Set(int32_t* to, int32_t value) { backend_.Write(to, std::as_bytes(std::span(&value, 1))); }

  Matrix Load(const Matrix& matrix, bool multiplied) {
    LoadedMatrix loaded = backend_.Load(matrix, multiplied).value();
    buffers_.push_back(std::move(loaded.storage));
    return loaded.matrix;
  }

  template <typename T>
  std::vector<T> Read(const T* array, size_t count) {
    std::vector<T> values(count);
    if (count == 0) return values;
    std::memcpy(values.data(), backend_.Read(array, count * sizeof(T)).value().data(),
                count * sizeof(T));
    return values;
  }

  // Appends an array of floats or of whole numbers to `values`.
  template <typename T>
  void Collect(const T* array, size_t count, std::vector<float>& values) {
    for (const T value : Read(array, count)) values.push_back(static_cast<float>(value));
  }

  OpResult Result(std::vector<float> values) {
    return {std::move(values), Read(fault_.first, 1)[0]};
  }

 private:
  Backend& backend_;
  std::vector<Buffer> buffers_;
  Fault fault_;
};

}  // namespace assay
