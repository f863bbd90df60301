#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/encode/encoder.h"
#include "pipeline/pipeline.h"
#include "pipeline/slabs.h"
#include "pipeline/study.h"

namespace assay {

// Turns slabs of the source into their planned types, in one thread's buffers.
class Worker {
 public:
  struct Product {
    std::span<const std::byte> source, output;
    MixCodebooks codebooks;  // If they were fitted.
  };

  Worker(const ModelSource& source, const PipelineOptions& options, const SlabBuffers& buffers)
      : source_(source), options_(options), buffers_(buffers) {}

  // The result lasts until the next call. The slabs of a studied matrix must come in order.
  absl::StatusOr<Product> Produce(const PlannedTensor& planned, const Slabs::Rows& rows);

 private:
  // Reads the matrix that starts with `rows`, and holds as much of it as there is room for.
  absl::Status Study(const PlannedTensor& planned, Slabs::Rows rows);
  bool IsHeld(const PlannedTensor& planned, const Slabs::Rows& rows) const;

  // Where the source's bytes for these rows go.
  std::span<std::byte> PlaceOf(const PlannedTensor& planned, const Slabs::Rows& rows);
  absl::Status Read(const PlannedTensor& planned, const Slabs::Rows& rows,
                    std::span<std::byte> place) const;

  // Brings the rows into the encoder's input, as floats.
  Slab Stage(const PlannedTensor& planned, const Slabs::Rows& rows,
             std::span<const std::byte> stored);

  const ModelSource& source_;
  const PipelineOptions& options_;
  const SlabBuffers& buffers_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::byte> stored_, held_;
  std::optional<MatrixStudy> study_;
};

}  // namespace assay
