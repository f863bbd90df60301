// An edit moves tensors as they are stored, so it works on any type and never changes a weight.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/output_file.h"
#include "gguf/file_layout.h"
#include "gguf/reader.h"

namespace assay {

// A tensor of an open model, which must outlive this.
struct TensorRef {
  const GgufReader* model = nullptr;
  size_t index = 0;

  const TensorInfo& info() const { return model->tensors()[index]; }
  const GgufReader::Location& location() const { return model->location(index); }
  const GgufReader::Part& part() const { return model->parts()[location().part]; }
};

// All that the output will hold.
struct EditPlan {
  Metadata metadata;
  std::vector<TensorRef> tensors;
  std::vector<size_t> part_tensors;  // As in Storage.
  bool big_endian = false;
  bool keep_tables = false;  // As in Storage.
};

// The model as it is, in one file.
EditPlan PlanCopy(const GgufReader& model);

// The plan's metadata with new tables of all its tensors' codebooks.
absl::StatusOr<Metadata> MetadataWithTables(const EditPlan& plan);

// Checks the whole plan, and gives a layout for each file.
absl::StatusOr<std::vector<FileLayout>> LayOutEdit(const EditPlan& plan);

// Sizes the key `general.padding` so that the first file's tensors keep their places within the
// disk's blocks, which lets a file system with reflinks share them with `model`.
absl::Status PadToShareBlocks(const GgufReader& model, EditPlan& plan);

// Writes the file, or the parts that are named after `path`.
absl::Status WriteEdit(const EditPlan& plan, const std::string& path, const OutputOptions& options);

}  // namespace assay
