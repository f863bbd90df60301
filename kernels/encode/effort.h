#pragma once

namespace assay {

// How long an encoder searches. It changes the bytes; the device and the thread count do not.
enum class Effort { kFast, kBalanced, kThorough };

}  // namespace assay
