// Codebooks belong to their tensors. Reading hands them out from the tables, and writing makes the
// tables anew, so no table outlives or misses a tensor.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "gguf/metadata.h"
#include "gguf/mix_table_format.h"

namespace assay {

// Gives `file` the tables of `tensors`, and no others. A key that it has already keeps its place.
absl::Status SetMixTables(std::span<const TensorInfo> tensors, const MixScope& scope,
                          Metadata& file);

// Finds the codebooks of a model's tensors, and parses each table once, if it is needed.
class MixTableReader {
 public:
  // The bytes of a table's own file. A missing one is kNotFound.
  using Loader = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& path)>;
  using Finder = absl::FunctionRef<const TensorInfo*(const std::string& name)>;

  // `path` and `metadata` are those of the first part. All the arguments must outlive this.
  MixTableReader(const std::string& path, const Metadata& metadata, Loader load, Finder find)
      : path_(path),
        metadata_(metadata),
        scope_(MixScope::Of(metadata)),
        load_(load),
        find_(find) {}

  // Looks in `part`, the metadata of the tensor's own file, then in the model's, then beside it.
  absl::StatusOr<std::vector<MixCodebooks>> CodebooksOf(const TensorInfo& tensor,
                                                        const Metadata& part);

  // The tables that were found in files of their own.
  const std::vector<std::string>& loose_files() const { return loose_files_; }

 private:
  absl::StatusOr<CodebooksByTensor> Read(MixTable table, const Metadata& holder);

  const std::string& path_;
  const Metadata& metadata_;
  const MixScope scope_;
  const Loader load_;
  const Finder find_;
  std::map<std::pair<const Metadata*, MixTable>, absl::StatusOr<CodebooksByTensor>> tables_;
  std::vector<std::string> loose_files_;
};

}  // namespace assay
