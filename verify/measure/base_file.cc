#include "verify/measure/base_file.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "base/status.h"
#include "kernels/math/narrow.h"

namespace assay::measure {
namespace {

constexpr absl::string_view kMagic = "_logits_";
constexpr int64_t kHeaderBytes = kMagic.size() + sizeof(BaseLayout);
static_assert(kHeaderBytes == 20);

struct RowScale {
  float step = 0;
  float floor = 0;
};

// A row as the file has it.
class PackedRow {
 public:
  explicit PackedRow(const BaseLayout& layout) : words_(layout.row_bytes() / sizeof(uint16_t)) {}

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(words_)); }
  uint16_t* steps() { return &words_[sizeof(RowScale) / sizeof(uint16_t)]; }

 private:
  std::vector<uint16_t> words_;
};

}  // namespace

int64_t BaseLayout::RowOffset(int64_t row) const {
  return kHeaderBytes + int64_t{sizeof(int32_t)} * length * chunks + row * row_bytes();
}

bool BaseReader::Recognizes(const MappedFile& file) {
  return absl::StartsWith(file.text(), kMagic);
}

absl::StatusOr<BaseReader> BaseReader::Open(MappedFile file, int max_chunks) {
  BaseReader reader(std::move(file));
  ASSAY_RETURN_IF_ERROR(WithContext(reader.ReadHeader(max_chunks), reader.file_.path()));
  return reader;
}

absl::Status BaseReader::ReadHeader(int max_chunks) {
  if (file_.size() < kHeaderBytes) return InvalidInput("the base file ends within its header");
  std::memcpy(&layout_, &file_.bytes()[kMagic.size()], sizeof(layout_));
  const auto [length, vocabulary, chunks] = layout_;
  if (length < kMinChunkLength || vocabulary < 1 || chunks < 1) {
    return InvalidInput("the base file is damaged: it has %d chunks of %d, and a vocabulary of %d",
                        chunks, length, vocabulary);
  }
  if (int64_t{length} * chunks > (file_.size() - kHeaderBytes) / int{sizeof(int32_t)}) {
    return InvalidInput("the base file ends within its tokens");
  }
  const int64_t row_room = file_.size() - layout_.RowOffset(0);
  const int64_t chunk_bytes = ScoredPerChunk(length) * layout_.row_bytes();
  const int64_t whole = row_room / chunk_bytes;
  const int wanted = max_chunks > 0 ? std::min(max_chunks, chunks) : chunks;
  if (whole < wanted) {
    return InvalidInput("the base file ends after %d of its %d chunks%s", whole, chunks,
                        whole > 0 ? absl::StrCat("; --chunks ", whole, " takes those") : "");
  }
  if (whole >= chunks && row_room > chunks * chunk_bytes) {
    return InvalidInput("the base file is damaged: %d bytes are left over",
                        row_room - chunks * chunk_bytes);
  }
  tokens_.resize(int64_t{wanted} * length);
  return file_.ReadAt(kHeaderBytes, std::as_writable_bytes(std::span(tokens_)));
}

absl::StatusOr<int32_t> BaseReader::ReadRow(int64_t row, std::span<float> logs) const {
  PackedRow packed(layout_);
  ASSAY_RETURN_IF_ERROR(file_.ReadAt(layout_.RowOffset(row), packed.bytes()));
  RowScale scale;
  std::memcpy(&scale, packed.bytes().data(), sizeof(scale));
  const uint16_t* steps = packed.steps();
  uint16_t most = 0;
  for (size_t i = 0; i < logs.size(); ++i) {
    logs[i] = scale.step * static_cast<float>(steps[i]) + scale.floor;
    most = std::max(most, steps[i]);
  }
  const auto likeliest = static_cast<int32_t>(std::find(steps, steps + logs.size(), most) - steps);
  // The likeliest token has from 1 / vocabulary to all of the probability. NaN fails this too.
  const float top = logs[likeliest];
  const bool sound = scale.step >= 0 && scale.floor > -3 * kBaseRange && top < 0.01F &&
                     Exp(top) * static_cast<float>(logs.size()) > 0.99F &&
                     (scale.step > 0 || scale.floor < 0 || logs.size() == 1);
  if (sound) return likeliest;
  return InvalidInput("%s: the base file is damaged: row %d holds no log-probabilities",
                      file_.path(), row);
}

absl::StatusOr<BaseWriter> BaseWriter::Create(OutputFile file, const TextChunks& text,
                                              int vocabulary) {
  const BaseLayout layout = {text.length, vocabulary, text.count()};
  ASSAY_RETURN_IF_ERROR(
      file.Resize(layout.RowOffset(int64_t{layout.chunks} * ScoredPerChunk(layout.length))));
  ASSAY_RETURN_IF_ERROR(file.Append(kMagic));
  ASSAY_RETURN_IF_ERROR(file.Append(std::as_bytes(std::span(&layout, 1))));
  ASSAY_RETURN_IF_ERROR(file.Append(std::as_bytes(std::span(text.tokens))));
  return BaseWriter(std::move(file), layout);
}

absl::Status BaseWriter::WriteRow(int64_t row, const LogSoftmax& logs, std::span<float> scratch) {
  logs.Write(scratch);
  const float floor = std::max(logs.lowest(), logs.highest() - kBaseRange);
  const RowScale scale = {(logs.highest() - floor) / UINT16_MAX, floor};
  const float inverse = scale.step > 0 ? 1 / scale.step : 0;
  PackedRow packed(layout_);
  std::memcpy(packed.bytes().data(), &scale, sizeof(scale));
  uint16_t* steps = packed.steps();
  for (size_t i = 0; i < scratch.size(); ++i) {
    const float above = Larger(scratch[i] - floor, 0.0F);
    steps[i] = static_cast<uint16_t>(ToBits(above * inverse + kIntegerBias));
  }
  return file_.WriteAt(layout_.RowOffset(row), packed.bytes());
}

}  // namespace assay::measure
