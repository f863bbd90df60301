#pragma once

#include <string>
#include <vector>

#include "inspect/input.h"
#include "inspect/table.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"

namespace assay {

// A sound model of four layers, 256 wide, with two KV heads of 64 and a BPE vocabulary. Its
// matrices are F32. Tensors whose names hold `without` are left out.
MemorySource ToyModel(const std::string& without = "nothing");

// Writes the model under that name and opens it.
Input Save(const ModelSource& model, const TempDir& dir, const std::string& name = "model.gguf");

// The cell of a row under the column that has this key.
const Cell& At(const Table& table, size_t row, const std::string& key);
int64_t IntegerAt(const Table& table, size_t row, const std::string& key);
double RealAt(const Table& table, size_t row, const std::string& key);

}  // namespace assay
