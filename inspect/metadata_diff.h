#pragma once

#include "gguf/metadata.h"
#include "inspect/table.h"

namespace assay {

// A row for each key that differs in its presence, its type or any bit. Order does not count.
Table MetadataDiff(const Metadata& a, const Metadata& b);

}  // namespace assay
