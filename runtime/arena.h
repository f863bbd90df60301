#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "base/status.h"
#include "kernels/backend.h"

namespace assay {

// Owns arrays in a back end's memory, and frees them last first. After a failure it returns null,
// and status() tells why.
class Arena {
 public:
  explicit Arena(Backend& backend) : backend_(&backend) {}
  Arena(Arena&&) = default;
  Arena& operator=(Arena&&) = delete;
  ~Arena() {
    while (!buffers_.empty()) buffers_.pop_back();
  }

  Backend& backend() const { return *backend_; }
  const absl::Status& status() const { return status_; }

  void Keep(Buffer buffer) { buffers_.push_back(std::move(buffer)); }

  template <typename T>
  T* Allocate(size_t count) {
    if (!status_.ok()) return nullptr;
    absl::StatusOr<Buffer> buffer = backend_->Allocate(count * sizeof(T));
    status_ = buffer.status();
    if (!status_.ok()) return nullptr;
    Keep(*std::move(buffer));
    return As<T>(buffers_.back());
  }

  template <typename T>
  T* Copy(const std::vector<T>& values) {
    T* array = Allocate<T>(values.size());
    if (array != nullptr) backend_->Write(array, std::as_bytes(std::span(values)));
    return array;
  }

 private:
  Backend* backend_;
  std::vector<Buffer> buffers_;
  absl::Status status_;
};

}  // namespace assay
