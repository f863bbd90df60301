#pragma once

#include "base/random.h"
#include "tests/support/memory_source.h"

namespace assay {

// Keys of every value type, with nested arrays, and a few small tensors of any type and rank.
MemorySource RandomContainer(Random& random);

}  // namespace assay
