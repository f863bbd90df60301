#pragma once

#include <map>
#include <optional>
#include <string>

namespace assay {

// The keys that loading a model looked for, present or not. No other key can affect its logits.
// Each has the value that means the same as its absence, if there is one.
using KeysRead = std::map<std::string, std::optional<std::string>>;

}  // namespace assay
