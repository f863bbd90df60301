#include "edit/edit_plan.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/progress.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "gguf/byte_order.h"
#include "gguf/format.h"
#include "gguf/writer.h"

namespace assay {
namespace {

// More writers than this only queue for the disk.
constexpr int kMaxWriters = 8;

struct Contents {
  std::vector<TensorInfo> tensors;
  Storage storage;
};

absl::Status CheckMovable(const TensorRef& tensor, bool big_endian, int64_t alignment) {
  if (tensor.part().big_endian != big_endian) {
    ASSAY_RETURN_IF_ERROR(SwapByteOrder(tensor.info(), {}));
  }
  // Its old padding would pass for data, and ggml refuses a gap between tensors.
  if (!tensor.location().exact && alignment < tensor.part().alignment) {
    return InvalidInput(
        "tensor %s is %s, whose size is unknown, so its alignment cannot fall from %d to %d",
        tensor.info().name, TypeName(tensor.info().type), tensor.part().alignment, alignment);
  }
  return absl::OkStatus();
}

absl::StatusOr<Contents> CheckedContents(const EditPlan& plan) {
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(plan.metadata));
  Contents contents = {.storage = {.part_tensors = plan.part_tensors,
                                   .big_endian = plan.big_endian,
                                   .keep_tables = plan.keep_tables}};
  for (const TensorRef& tensor : plan.tensors) {
    ASSAY_RETURN_IF_ERROR(CheckMovable(tensor, plan.big_endian, alignment));
    if (FindType(tensor.info().type) == nullptr) {
      contents.storage.opaque_bytes[contents.tensors.size()] = tensor.location().bytes;
    }
    contents.tensors.push_back(tensor.info());
  }
  return contents;
}

absl::Status Copy(const TensorRef& tensor, size_t slot, GgufWriter& writer, ProgressBar& progress) {
  constexpr int64_t kPiece = int64_t{1} << 28;
  const GgufReader::Location& from = tensor.location();
  for (int64_t first = 0; first < from.bytes; first += kPiece) {
    const int64_t size = std::min(kPiece, from.bytes - first);
    ASSAY_RETURN_IF_ERROR(
        writer.CopyBytes(slot, first, tensor.model->file(from.part), from.offset + first, size));
    progress.Advance(size);
  }
  return absl::OkStatus();
}

absl::Status Swap(const TensorRef& tensor, size_t slot, GgufWriter& writer, ProgressBar& progress) {
  // A piece stays in the core's cache from the read to the write.
  constexpr int64_t kPiece = 1 << 18;
  const int64_t bytes = tensor.location().bytes;
  const int block_bytes = FindType(tensor.info().type)->block_bytes;
  std::vector<std::byte> buffer(std::min(bytes, kPiece / block_bytes * block_bytes));
  for (int64_t first = 0; first < bytes; first += std::ssize(buffer)) {
    const auto piece = std::span(buffer).first(std::min(std::ssize(buffer), bytes - first));
    ASSAY_RETURN_IF_ERROR(tensor.model->ReadStored(tensor.index, first, piece));
    ASSAY_RETURN_IF_ERROR(SwapByteOrder(tensor.info(), piece));
    ASSAY_RETURN_IF_ERROR(writer.WriteBytes(slot, first, piece));
    progress.Advance(std::ssize(piece));
  }
  return absl::OkStatus();
}

// Each thread takes whole files, since the kernel lets only one write to a file at a time.
absl::Status Transfer(const EditPlan& plan, GgufWriter& writer) {
  std::vector<size_t> starts = {0};
  std::partial_sum(plan.part_tensors.begin(), plan.part_tensors.end(), std::back_inserter(starts));
  if (plan.part_tensors.empty()) starts.push_back(plan.tensors.size());
  int64_t total = 0;
  for (const TensorRef& tensor : plan.tensors) total += tensor.location().bytes;

  ProgressBar progress("writing", total);
  std::vector<absl::Status> outcomes(starts.size() - 1);
  std::atomic<bool> failed = false;
  ThreadPool pool(std::min(static_cast<int>(outcomes.size()), kMaxWriters));
  pool.ParallelFor(std::ssize(outcomes), [&](int64_t file, int /*worker*/) {
    for (size_t slot = starts[file]; slot < starts[file + 1] && !failed; ++slot) {
      const TensorRef& tensor = plan.tensors[slot];
      const auto move = tensor.part().big_endian == plan.big_endian ? Copy : Swap;
      outcomes[file] = move(tensor, slot, writer, progress);
      if (!outcomes[file].ok()) failed = true;
    }
  });
  for (const absl::Status& outcome : outcomes) ASSAY_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

}  // namespace

EditPlan PlanCopy(const GgufReader& model) {
  EditPlan plan = {.metadata = model.metadata(), .big_endian = model.parts()[0].big_endian};
  for (size_t i = 0; i < model.tensors().size(); ++i) plan.tensors.push_back({&model, i});
  return plan;
}

absl::StatusOr<Metadata> MetadataWithTables(const EditPlan& plan) {
  ASSAY_ASSIGN_OR_RETURN(const Contents contents, CheckedContents(plan));
  return FileMetadata(plan.metadata, contents.tensors, std::nullopt);
}

absl::StatusOr<std::vector<FileLayout>> LayOutEdit(const EditPlan& plan) {
  ASSAY_ASSIGN_OR_RETURN(const Contents contents, CheckedContents(plan));
  return LayOutFiles(plan.metadata, contents.tensors, contents.storage);
}

absl::Status PadToShareBlocks(const GgufReader& model, EditPlan& plan) {
  constexpr char kKey[] = "general.padding";
  constexpr int64_t kBlock = OutputFile::kBlockBytes;
  const int64_t wanted = model.parts()[0].data_offset % kBlock;
  ASSAY_ASSIGN_OR_RETURN(std::vector<FileLayout> files, LayOutEdit(plan));
  if (files[0].tensors.empty() || files[0].tensors[0].offset % kBlock == wanted) {
    return absl::OkStatus();
  }
  plan.metadata.Set(kKey, "");
  ASSAY_ASSIGN_OR_RETURN(files, LayOutEdit(plan));
  const int64_t header = std::ssize(files[0].header) % kBlock;
  plan.metadata.Set(kKey, std::string((wanted - header + kBlock) % kBlock, ' '));
  return absl::OkStatus();
}

absl::Status WriteEdit(const EditPlan& plan, const std::string& path,
                       const OutputOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const Contents contents, CheckedContents(plan));
  ASSAY_ASSIGN_OR_RETURN(
      const std::unique_ptr<GgufWriter> writer,
      GgufWriter::Create(path, plan.metadata, contents.tensors, options, contents.storage));
  ASSAY_RETURN_IF_ERROR(Transfer(plan, *writer));
  return writer->Finish();
}

}  // namespace assay
