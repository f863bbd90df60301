#include "gguf/foreign_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace assay {
namespace {

struct Signature {
  absl::string_view prefix;
  absl::string_view description;
  size_t offset = 0;
};

constexpr absl::string_view kOldFormat = "in an old, pre-GGUF format; convert the model anew";
constexpr absl::string_view kReencoded =
    "a GGUF file that was saved as text, as by PowerShell's >; download it again";
constexpr Signature kBinarySignatures[] = {
    {"lmgg", kOldFormat},
    {"fmgg", kOldFormat},
    {"tjgg", kOldFormat},
    {"algg", kOldFormat},
    {"PK\x03\x04", "a ZIP archive or a PyTorch checkpoint"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
    {"\xfd"
     "7zXZ",
     "compressed with xz; unpack it first"},
    {"BZh", "compressed with bzip2; unpack it first"},
    {"\x04\x22\x4d\x18", "compressed with LZ4; unpack it first"},
    {"7z\xbc\xaf", "a 7-Zip archive; unpack it first"},
    {"Rar!", "a RAR archive; unpack it first"},
    {"ustar", "a tar archive; unpack it first", 257},
    {"MZqFpD", "a llamafile; unzip it to get the GGUF inside"},
    {"\x80\x02\x8a\x0a", "a PyTorch checkpoint"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {{"\xff\xfeG\0G\0U\0F\0", 10}, kReencoded},
    {"\xef\xbb\xbfGGUF", kReencoded},
    {{"\0\0\0\0\0\0\0\0", 8}, "zeros at the start, as an unfinished download leaves it"},
};

constexpr absl::string_view kWebPage = "an HTML page; the download probably failed";
constexpr Signature kTextSignatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the model"},
    {"# xet version", "a Xet pointer; download the model itself"},
    {"/annex/objects/", "a git-annex pointer; run `git annex get` to get the model"},
    {"../../blobs/", "a link into the Hub's cache, copied without its target"},
    {"HTTP/", "a saved HTTP response, with its headers; download it again without them"},
    {"Found. Redirecting", "a saved redirect; download it again with `curl -L`"},
    {"<?xml", "an XML document; the download probably failed"},
    {"<", kWebPage},
    {"{", "a JSON document"},
};

}  // namespace

std::string DescribeForeignFile(absl::string_view contents) {
  if (contents.empty()) return "the file is empty";
  const auto it_is = [](absl::string_view what) {
    return absl::StrCat("not a GGUF file: it is ", what);
  };
  for (const Signature& signature : kBinarySignatures) {
    if (absl::StartsWith(absl::ClippedSubstr(contents, signature.offset), signature.prefix)) {
      return it_is(signature.description);
    }
  }
  // A 64-bit length, then JSON.
  if (contents.size() > 8 && contents.substr(4, 5) == absl::string_view("\0\0\0\0{", 5)) {
    return it_is("a safetensors file; give its folder to gguf-convert");
  }
  const absl::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(contents.substr(0, 256), "\xef\xbb\xbf"));
  for (const Signature& signature : kTextSignatures) {
    if (absl::StartsWith(text, signature.prefix)) return it_is(signature.description);
  }
  return absl::StrCat("not a GGUF file: it starts with \"",
                      absl::CHexEscape(contents.substr(0, 32)), "\"");
}

std::optional<std::string> DescribeTextTransfer(absl::string_view contents) {
  // One byte in 256 of tensor data is a line feed, and one in two is not valid UTF-8.
  constexpr size_t kSampleBytes = 32 << 20;
  constexpr int kEnoughLines = 4;
  constexpr int kEnoughMarks = 256;
  const absl::string_view sample = contents.substr(0, kSampleBytes);
  int lines = 0;
  size_t at = sample.find('\n', 1);
  for (; at != sample.npos && sample[at - 1] == '\r'; at = sample.find('\n', at + 1)) ++lines;
  if (at == sample.npos && lines >= kEnoughLines) {
    return "the file was copied as text, which put a CR before every LF; copy it again as binary";
  }
  // A vocabulary has some U+FFFD of its own, but it is not among the last bytes of a model.
  constexpr absl::string_view kReplacement = "\xef\xbf\xbd";
  const absl::string_view tail =
      contents.substr(contents.size() - std::min<size_t>(contents.size(), 4096));
  int marks = 0;
  for (at = tail.find(kReplacement); at != tail.npos; at = tail.find(kReplacement, at + 1)) ++marks;
  if (marks >= kEnoughMarks) {
    return "the file was saved as UTF-8 text, which replaced many bytes; download it again";
  }
  return std::nullopt;
}

std::string AdviceOnPieces(absl::string_view path) {
  const absl::string_view name = path.substr(path.rfind('/') + 1);
  return absl::StrContains(name, ".part1of") || absl::EndsWith(name, "-split-a")
             ? "; its name is that of a first piece, so join the pieces with cat"
             : "";
}

}  // namespace assay
