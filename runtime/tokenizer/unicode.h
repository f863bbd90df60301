#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace assay {

struct Character {
  static constexpr int32_t kInvalid = -1;

  int32_t code = kInvalid;
  size_t bytes = 1;  // A byte that starts no UTF-8 character stands alone.
};

// `text` must not be empty.
Character FirstCharacter(absl::string_view text);

// Normalization Form C. Bytes that are not UTF-8 stay as they are.
std::string ComposeCharacters(absl::string_view text);

}  // namespace assay
