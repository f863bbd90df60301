#pragma once

#include "kernels/encode/encoder.h"

namespace assay::cuda {

absl::StatusOr<std::unique_ptr<Encoder>> CreateEncoder(int gpu, size_t input_bytes,
                                                       size_t output_bytes);

}  // namespace assay::cuda
