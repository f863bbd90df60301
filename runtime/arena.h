#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "base/status.h"
#include "kernels/backend.h"

namespace assay {

// Owns arrays in a back end's memory, and frees them together.
class Arena {
 public:
  explicit Arena(Backend& backend) : backend_(&backend) {}

  Backend& backend() const { return *backend_; }

  void Keep(Buffer buffer) { buffers_.push_back(std::move(buffer)); }

  template <typename T>
  absl::StatusOr<T*> Allocate(size_t count) {
    ASSAY_ASSIGN_OR_RETURN(Buffer buffer, backend_->Allocate(count * sizeof(T)));
    T* array = As<T>(buffer);
    Keep(std::move(buffer));
    return array;
  }

  template <typename T>
  absl::StatusOr<T*> Copy(const std::vector<T>& values) {
    ASSAY_ASSIGN_OR_RETURN(T* const array, Allocate<T>(values.size()));
    backend_->Write(array, std::as_bytes(std::span(values)));
    return array;
  }

 private:
  Backend* backend_;
  std::vector<Buffer> buffers_;
};

}  // namespace assay
