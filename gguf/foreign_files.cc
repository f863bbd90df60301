#include "gguf/foreign_files.h"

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
};

constexpr absl::string_view kOldFormat = "in an old, pre-GGUF format; convert the model anew";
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
    {{"\0\0\0\0\0\0\0\0", 8}, "zeros at the start, as an unfinished download leaves it"},
};

constexpr absl::string_view kWebPage = "an HTML page; the download probably failed";
constexpr Signature kTextSignatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the model"},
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
    if (absl::StartsWith(contents, signature.prefix)) return it_is(signature.description);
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

}  // namespace assay
