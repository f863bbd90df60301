#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/experts/store.h"

namespace assay {

// A batch's normalized inputs and its choice of experts, in host memory.
struct RoutedBatch {
  const float* inputs = nullptr;     // [tokens][width]
  std::span<const int32_t> experts;  // [tokens][slots]
};

// Runs routes on an owner that the host feeds: one copy takes them there, and one brings them back.
class ExpertWorker {
 public:
  struct Output {
    int32_t fault = Fault::kNone;
    std::span<const std::byte> rows;  // In the order of the routes. None after a fault.
  };

  static size_t Bytes(const ExpertSizes& sizes, int batch);

  ExpertWorker(const Holding& holding, const ExpertSizes& sizes, int batch);

  // An error if the owner lacks the memory.
  const absl::Status& status() const { return arena_.status(); }

  // The steps, in this order. Gather() calls no back end, and only the last two wait for a GPU.
  void Gather(const RoutedBatch& batch, std::span<const int32_t> routes);
  void Send();
  void Run(int layer, int32_t input_site, int32_t site);
  absl::Status Wait();
  // The rows last until the next call of the owner's back end.
  absl::StatusOr<Output> Receive();

 private:
  size_t RowsBytes(size_t rows) const { return rows * sizes_.width * sizeof(float); }
  int32_t* fault() const { return reinterpret_cast<int32_t*>(outbox_); }

  const Holding& holding_;
  const ExpertSizes& sizes_;
  Arena arena_;
  int routes_ = 0;
  int rows_ = 0;  // Of input: one for each route, or one for all.
  std::vector<std::byte> staged_;
  std::byte* inbox_ = nullptr;   // The routes' members, then the rows.
  float* hidden_ = nullptr;      // [routes][hidden]
  std::byte* outbox_ = nullptr;  // The fault, then [routes][width].
};

// The bytes of `count` integers that lie before rows, which start as aligned as a buffer.
constexpr size_t HeadBytes(size_t count) { return (count * sizeof(int32_t) + 255) / 256 * 256; }

}  // namespace assay
