#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/encode/encoder.h"
#include "pipeline/pipeline.h"
#include "pipeline/slabs.h"

namespace assay {

// Turns slabs of the source into their planned types, in one thread's buffers.
class Worker {
 public:
  struct Product {
    std::span<const std::byte> source, output;
  };

  Worker(const ModelSource& source, const PipelineOptions& options, const SlabBuffers& buffers)
      : source_(source), options_(options), buffers_(buffers) {}

  // The result lasts until the next call.
  absl::StatusOr<Product> Produce(const PlannedTensor& planned, const Slabs::Rows& rows);

 private:
  const ModelSource& source_;
  const PipelineOptions& options_;
  const SlabBuffers& buffers_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::byte> stored_;
};

}  // namespace assay
