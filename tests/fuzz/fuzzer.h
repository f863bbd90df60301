// Feeds a parser damaged copies of good inputs. A run is the same every time, unless
// --gtest_shuffle gives each repeat a seed of its own.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/random.h"
#include "tests/support/files.h"

namespace assay {

using Mutator = void (*)(Random& random, std::string& input);

// Changes counts, lengths and type ids above all, often to values at the edge of a range.
void MutateBinary(Random& random, std::string& input);

// Changes strings, numbers, lists and lines, mostly so that JSON or TOML stays well formed.
void MutateText(Random& random, std::string& input);

Random FuzzRandom();

template <typename List>
const auto& Pick(Random& random, const List& list) {
  return list[random.Bits() % std::size(list)];
}

// As TempDir::Write(), but to a new file: ext4 waits for the disk when one is overwritten.
std::string Rewrite(const TempDir& dir, const std::string& name, absl::string_view contents);

// Each of `samples` must be accepted, and a refusal must be one of bad input, with a message.
// Mutants that are accepted are mutated further.
void Fuzz(const std::vector<std::string>& samples, Mutator mutate, int rounds,
          absl::FunctionRef<absl::Status(absl::string_view input)> parse);

}  // namespace assay
