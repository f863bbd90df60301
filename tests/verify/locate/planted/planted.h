// Test builds of gguf-verify, each with one fault. They replace OpenBackend() when they are linked,
// so the fault is in every back end but the scalar one, and the shipped tool knows nothing of it.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "verify/locate/forwarding_backend.h"

namespace assay {

class FaultyBackend : public locate::ForwardingBackend {
 public:
  explicit FaultyBackend(std::unique_ptr<Backend> sound)
      : ForwardingBackend(*sound), sound_(std::move(sound)) {}

  // Some faults go through the host, which a GPU cannot record.
  std::function<void()> Record(std::function<void()> ops) override { return ops; }

 protected:
  template <typename T>
  std::vector<T> Fetch(const T* values, size_t count) {
    const auto* copy = reinterpret_cast<const T*>(Read(values, count * sizeof(T)).value().data());
    return {copy, copy + count};
  }

  template <typename T>
  const T* Send(const std::vector<T>& values, Buffer& buffer) {
    buffer = Allocate(values.size() * sizeof(T)).value();
    Write(buffer.get(), std::as_bytes(std::span(values)));
    return As<T>(buffer);
  }

 private:
  std::unique_ptr<Backend> sound_;
};

// Each test build has its own.
std::unique_ptr<Backend> Plant(std::unique_ptr<Backend> sound);

}  // namespace assay
