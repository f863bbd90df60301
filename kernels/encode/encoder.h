#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "gguf/mix_codebooks.h"
#include "gguf/tensor_type.h"
#include "kernels/device.h"
#include "kernels/encode/effort.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/job.h"

namespace assay {

// The room that a slab with importances needs in an encoder's input, after its weights.
inline int64_t ImportanceBytes(int64_t columns) { return (columns + kLongestTile) * 4; }

// Rows of a tensor, waiting in an Encoder's input().
struct Slab {
  TensorType type = TensorType::kF32;  // F32, F16 or BF16.
  int64_t columns = 0;
  int64_t rows = 0;
  int64_t first_row = 0;  // For messages.
  // How much an error in each column counts, if they differ. Finite and not negative.
  std::span<const float> importances;
  // For types 105 and 106: what a MixFitter made of the matrix that holds these rows.
  MixCodebooks codebooks;
};

// Encodes slabs on one device, with the same bytes on all. It owns the buffers, which a GPU needs
// pinned. Each thread takes an encoder of its own, and on a GPU their copies and kernels overlap.
class Encoder {
 public:
  static absl::StatusOr<std::unique_ptr<Encoder>> Create(const Device& device, size_t input_bytes,
                                                         size_t output_bytes);
  virtual ~Encoder() = default;

  std::span<std::byte> input() const { return input_; }

  // The result lasts until the next call. The target's block size must divide the columns. A
  // weight that is not finite, or is too large for the target, is an error that says where it is.
  absl::StatusOr<std::span<const std::byte>> Encode(const Slab& slab, TensorType target,
                                                    Effort effort);

 protected:
  Encoder(std::span<std::byte> input, std::span<std::byte> output)
      : input_(input), output_(output) {}

 private:
  virtual absl::StatusOr<bool> Run(const EncodeJob& job) = 0;

  std::span<std::byte> input_, output_;
};

}  // namespace assay
