#include "kernels/open_backend.h"

#include "tests/verify/locate/planted/planted.h"

namespace assay {

// The product's OpenBackend(), compiled under this name.
decltype(OpenBackend) OpenSoundBackend;

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const Device& device, ThreadPool& pool,
                                                     cpu::Dots dots) {
  absl::StatusOr<std::unique_ptr<Backend>> sound = OpenSoundBackend(device, pool, dots);
  if (!sound.ok() || device.kind == Device::Kind::kScalar) return sound;
  return Plant(*std::move(sound));
}

}  // namespace assay
