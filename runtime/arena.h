#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/status.h"
#include "kernels/backend.h"

namespace assay {

inline void WriteValue(Backend& backend, int32_t* to, int32_t value) {
  backend.Write(to, std::as_bytes(std::span(&value, 1)));
}

// Owns arrays in a back end's memory, and frees them last first. After a failure it returns null,
// and status() tells why.
class Arena {
 public:
  // One that only counts allocates nothing, and always returns null.
  explicit Arena(Backend& backend, bool only_counts = false)
      : backend_(&backend), only_counts_(only_counts) {}
  Arena(Arena&&) = default;
  Arena& operator=(Arena&&) = delete;
  ~Arena() {
    while (!buffers_.empty()) buffers_.pop_back();
  }

  Backend& backend() const { return *backend_; }
  const absl::Status& status() const { return status_; }
  size_t requested_bytes() const { return requested_bytes_; }

  void Keep(Buffer buffer) { buffers_.push_back(std::move(buffer)); }

  template <typename T>
  T* Allocate(size_t count) {
    requested_bytes_ += count * sizeof(T);
    if (only_counts_ || !status_.ok()) return nullptr;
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
  bool only_counts_;
  size_t requested_bytes_ = 0;
  std::vector<Buffer> buffers_;
  absl::Status status_;
};

}  // namespace assay
