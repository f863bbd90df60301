// The ways in which byte-level BPE vocabularies cut text into words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace assay {

struct PreTokenizer {
  // Values of `tokenizer.ggml.pre`. The first is the one that we write.
  std::vector<std::string> names;
  // Each cuts the words of the one before, at both ends of every match. They are spelled as in
  // tokenizer.json, so that a checkpoint is identified by comparing them.
  std::vector<std::string> patterns;
  bool ignore_merges = false;  // A word that is in the vocabulary is one token.
  bool add_bos = false;        // Unless the metadata says otherwise.
};

// The pattern that Hugging Face's ByteLevel step has built in.
inline constexpr char kGpt2Pattern[] =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::span<const PreTokenizer> PreTokenizers();

// Both give null if there is none.
const PreTokenizer* FindPreTokenizer(absl::string_view name);
const PreTokenizer* IdentifyPreTokenizer(const std::vector<std::string>& patterns,
                                         bool ignore_merges);

}  // namespace assay
