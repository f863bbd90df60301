#include "verify/locate/trace_file.h"

#include <zstd.h>

#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/read_file.h"
#include "base/status.h"
#include "base/text.h"

namespace assay::locate {
namespace {

constexpr absl::string_view kFirstLine = "assay-trace 1\n";

// With room for the lines of text, and for what zstd adds to bytes that it cannot shrink.
constexpr int64_t kMaxFileBytes = kMaxTraceBytes + kMaxTraceBytes / 8;

absl::StatusOr<std::string> Decompress(const std::string& file) {
  const uint64_t size = ZSTD_getFrameContentSize(file.data(), file.size());
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN) {
    return InvalidInput("it is not a trace");
  }
  if (size > kMaxFileBytes)
    return InvalidInput("it holds more than %s", FormatSize(kMaxTraceBytes));
  std::string content(size, '\0');
  const size_t result = ZSTD_decompress(content.data(), size, file.data(), file.size());
  if (ZSTD_isError(result)) return InvalidInput("it is damaged: %s", ZSTD_getErrorName(result));
  return content;
}

OpTrace Transpose(const std::vector<StepName>& names, size_t positions, const char* rows) {
  OpTrace trace;
  for (size_t index = 0; index < names.size(); ++index) {
    std::vector<uint32_t>& hashes = trace[names[index]].hashes;
    hashes.resize(positions);
    for (size_t position = 0; position < positions; ++position) {
      const size_t at = position * names.size() + index;
      std::memcpy(&hashes[position], rows + at * sizeof(uint32_t), sizeof(uint32_t));
    }
  }
  return trace;
}

absl::StatusOr<OpTrace> Parse(absl::string_view content, uint64_t key) {
  if (!absl::ConsumePrefix(&content, kFirstLine)) {
    return InvalidInput("it is not a trace of this version");
  }
  auto [lines, hashes] = std::pair<absl::string_view, absl::string_view>(
      absl::StrSplit(content, absl::MaxSplits("\n\n", 1)));
  std::vector<StepName> names;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::vector<absl::string_view> words = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    int number = 0;
    const bool is_valid = words.size() == 3 && absl::SimpleAtoi(words[1], &number);
    if (is_valid && words[0] == "step") {
      names.push_back({number, std::string(words[2])});
      continue;
    }
    const size_t bytes = names.size() * sizeof(uint32_t) * static_cast<uint32_t>(number);
    if (!is_valid || words[0] != "case" || bytes == 0 || bytes > hashes.size()) {
      return InvalidInput("it is damaged: its lines do not describe its hashes");
    }
    if (words[2] == absl::StrFormat("%016x", key)) return Transpose(names, number, hashes.data());
    hashes.remove_prefix(bytes);
  }
  return InvalidInput("it was recorded with another golden");
}

}  // namespace

std::string TracePathOf(const std::string& golden) {
  return absl::StrCat(absl::StripSuffix(golden, ".json"), ".trace.zst");
}

absl::Status CheckTraceSize(const OpTrace& sample, int64_t positions) {
  const int64_t position_bytes = std::ssize(sample.steps()) * int64_t{sizeof(uint32_t)};
  if (positions * position_bytes <= kMaxTraceBytes) return absl::OkStatus();
  return InvalidInput("a trace holds %s, or %d positions of this model, and the suite has %d",
                      FormatSize(kMaxTraceBytes), kMaxTraceBytes / position_bytes, positions);
}

// Position after position, so that cases with the same start have the same bytes.
void TraceEncoder::Add(uint64_t key, const OpTrace& trace) {
  if (steps_.empty()) {
    for (const Step& step : trace.steps()) {
      absl::StrAppendFormat(&steps_, "step %d %s\n", step.name.layer, step.name.operation);
    }
  }
  const size_t positions = trace.steps().front().hashes.size();
  absl::StrAppendFormat(&cases_, "case %d %016x\n", positions, key);
  for (size_t position = 0; position < positions; ++position) {
    for (const Step& step : trace.steps()) {
      hashes_.append(reinterpret_cast<const char*>(&step.hashes[position]), sizeof(uint32_t));
    }
  }
}

absl::StatusOr<std::string> TraceEncoder::Finish() const {
  const std::string content = absl::StrCat(kFirstLine, steps_, cases_, "\n", hashes_);
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_enableLongDistanceMatching, 1);
  std::string file(ZSTD_compressBound(content.size()), '\0');
  const size_t size =
      ZSTD_compress2(zstd.get(), file.data(), file.size(), content.data(), content.size());
  if (ZSTD_isError(size)) return InvalidInput("cannot compress: %s", ZSTD_getErrorName(size));
  file.resize(size);
  return file;
}

absl::StatusOr<OpTrace> ReadTrace(const std::string& path, uint64_t key) {
  ASSAY_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxFileBytes));
  const absl::StatusOr<std::string> content = Decompress(file);
  absl::StatusOr<OpTrace> trace = content.ok() ? Parse(*content, key) : content.status();
  ASSAY_RETURN_IF_ERROR(WithContext(trace.status(), path));
  return trace;
}

}  // namespace assay::locate
