// Metadata values as users type them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/value.h"

namespace assay {

// If `text` starts with a type and a colon, as "u32:7" and "string[]:[]" do, removes those and
// gives the type. llama.cpp's `int`, `float` and `str` are u32, f32 and string.
std::optional<std::string> TakeValueType(absl::string_view& text);

// `type` is a name such as ValueTypeName() gives, or "u8[][]" and so on. An array is JSON, a string
// is the text itself, and a number that its type cannot hold is an error.
absl::StatusOr<Value> ParseValue(absl::string_view type, absl::string_view text);

// Whether the text could be meant as a number, a bool or an array.
bool MayNotBeString(absl::string_view text);

// The type and, if it is short, the value: "u32 7", "string of 5120 bytes".
std::string DescribeValue(const Value& value);

}  // namespace assay
