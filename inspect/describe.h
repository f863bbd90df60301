// The summary, the metadata and the tensor list.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "gguf/index.h"

namespace assay {

struct Sections {
  bool summary = false;
  bool metadata = false;
  bool tensors = false;
};

// Safe for a terminal. Long strings and arrays are cut short.
std::string DescribeAsText(const GgufIndex& model, Sections sections);

// Every value is whole.
std::string DescribeAsJson(const GgufIndex& model, Sections sections);

// The facts that people look for first, with their labels, from whichever keys the file has.
std::vector<std::pair<std::string, std::string>> ModelFacts(const Metadata& metadata);

// A line's worth of a value, not yet escaped. A long one is shown from about item or byte `from`.
std::string PreviewOfValue(const Value& value, size_t from = 0);

// One value, whole: a string with its line breaks, or an array with an item on each line.
std::string TextOfValue(const Value& value);
std::string JsonOfValue(const Value& value);

}  // namespace assay
