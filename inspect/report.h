#pragma once

#include <string>

#include "gguf/reader.h"

namespace assay {

struct ReportSections {
  bool summary = false;
  bool metadata = false;
  bool tensors = false;
};

// Safe for a terminal. Long strings and arrays are cut short.
std::string TextReport(const GgufReader& model, ReportSections sections);

// Every value is whole.
std::string JsonReport(const GgufReader& model, ReportSections sections);

// One value, whole: a string with its line breaks, or an array with an item on each line.
std::string TextOfValue(const Value& value);
std::string JsonOfValue(const Value& value);

}  // namespace assay
