#include "tests/fuzz/fuzzer.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

// clang-format off
constexpr const char* kOddValues[] = {
    "0", "1", "2", "3", "-1", "-0", "0.5", "255", "299", "300", "65536", "2147483647",
    "2147483648", "-2147483648", "4294967296", "9007199254740992", "9223372036854775807",
    "-9223372036854775808", "18446744073709551616", "1e-320", "1e-40", "1e39", "1e308", "null",
    "true", "false", "[]", "{}", "[[]]", "[0]", "[-1, 1e9]", R"([""])", R"({"": {}})", R"("")",
    R"(" ")", R"("\u0000")", R"("\ud83e\udd99")", R"("\u2581")", R"("../x")", R"("-1..")",
    R"("(a*)*b")", R"("%s%n")"};
constexpr const char* kOddText[] = {
    "\r\n", "\n", " ", "\t", "\"", "'", "\\", ",", ":", "=", ".", "..", "-", "#", "[", "]", "{",
    "}", "\ufeff", "\u0301", "\u3000", "\u2581", "\xff", "\xc3", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
// clang-format on

struct Range {
  size_t first = 0;
  size_t size = 0;
};

size_t Below(Random& random, size_t limit) { return limit == 0 ? 0 : random.Bits() % limit; }

Range AnyRange(Random& random, const std::string& input) {
  const size_t first = Below(random, input.size());
  return {first, std::min<size_t>(random.Int(1, 24), input.size() - first)};
}

void Rearrange(Random& random, std::string& input, Range range) {
  const int64_t choice = random.Int(0, 4);
  if (choice < 2) input.erase(range.first, range.size);
  if (choice == 2 || choice == 3) input.insert(range.first, input.substr(range.first, range.size));
  if (choice == 4) input.resize(range.first);
}

// A small number that is not zero is likelier to be a count than a part of a text or a weight.
template <typename Word>
void ChangeWord(Random& random, std::string& input) {
  if (input.size() < sizeof(Word)) return;
  Word word = 0;
  size_t at = 0;
  for (int tries = 0; tries < 50 && (word == 0 || word > 0xfff); ++tries) {
    at = Below(random, input.size() - sizeof(Word) + 1);
    std::memcpy(&word, &input[at], sizeof(Word));
  }
  const uint64_t power = uint64_t{1} << Below(random, 8 * sizeof(Word));
  const uint64_t old = word;
  const uint64_t choices[] = {0,     old - 1,   old + 1,    old * 2,     Below(random, 48),
                              power, power - 1, UINT64_MAX, old + power, input.size()};
  word = static_cast<Word>(Pick(random, choices));
  std::memcpy(&input[at], &word, sizeof(Word));
}

// The quoted string, word or bracketed list that starts at `first`, or else one character.
Range ValueAt(const std::string& text, size_t first) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_-.", c); };
  size_t end = first;
  int depth = 0;
  do {
    const char c = text[end++];
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (c == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      ++end;
    }
    while (in_word(c) && end < text.size() && in_word(text[end])) ++end;
  } while (depth > 0 && end < text.size());
  return {first, std::min(end, text.size()) - first};
}

Range AnyValue(Random& random, const std::string& text) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < text.size();) {
    if (!absl::StrContains(" \n,:=]}", text[at])) starts.push_back(at);
    at += text[at] == '[' || text[at] == '{' ? 1 : ValueAt(text, at).size;
  }
  return starts.empty() ? Range{} : ValueAt(text, Pick(random, starts));
}

Range AnyLine(Random& random, const std::string& text) {
  const size_t first = text.rfind('\n', Below(random, text.size())) + 1;
  return {first, std::min(text.find('\n', first), text.size() - 1) + 1 - first};
}

}  // namespace

void MutateBinary(Random& random, std::string& input) {
  const int64_t choice = random.Int(0, 9);
  if (choice < 3) ChangeWord<uint64_t>(random, input);
  if (choice == 3 || choice == 4) ChangeWord<uint32_t>(random, input);
  if (choice >= 5 && choice < 9) ChangeWord<uint8_t>(random, input);
  if (choice == 9) Rearrange(random, input, AnyRange(random, input));
}

void MutateText(Random& random, std::string& input) {
  const int64_t choice = random.Int(0, 9);
  const Range value = AnyValue(random, input);
  if (choice < 4) input.replace(value.first, value.size, Pick(random, kOddValues));
  if (choice >= 4 && choice < 7) {
    const Range other = AnyValue(random, input);
    input.replace(value.first, value.size, input.substr(other.first, other.size));
  }
  if (choice == 7) input.insert(Below(random, input.size()), Pick(random, kOddText));
  if (choice == 8) Rearrange(random, input, AnyLine(random, input));
  if (choice == 9) Rearrange(random, input, AnyRange(random, input));
}

Random FuzzRandom() {
  static int shown = 0;
  const int seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  if (std::exchange(shown, seed) != seed) std::fprintf(stderr, "seed %d\n", seed);
  return Random(seed);
}

std::string Rewrite(const TempDir& dir, const std::string& name, absl::string_view contents) {
  std::remove(dir.Path(name).c_str());
  return dir.Write(name, contents);
}

void Fuzz(const std::vector<std::string>& samples, Mutator mutate, int rounds,
          absl::FunctionRef<absl::Status(absl::string_view input)> parse) {
  for (const std::string& sample : samples) ASSERT_OK(parse(sample));
  Random random = FuzzRandom();
  std::vector<std::string> accepted = samples;
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string input = Pick(random, random.Int(0, 3) == 0 ? samples : accepted);
    do mutate(random, input);
    while (random.Int(0, 2) == 0);
    // With no byte to spare, so that AddressSanitizer sees a read past the end.
    const std::vector<char> exact(input.begin(), input.end());
    const absl::Status status = parse({exact.data(), exact.size()});
    if (status.ok()) {
      accepted.push_back(input);
    } else {
      ++refused;
      EXPECT_TRUE(absl::IsInvalidArgument(status) || absl::IsNotFound(status)) << status;
      EXPECT_FALSE(status.message().empty());
    }
    ASSERT_FALSE(testing::Test::HasFailure()) << "the input: " << absl::CEscape(input);
  }
  // Otherwise the mutator does not suit the format. Among a long run's seeds, some are just
  // unlucky.
  if (GTEST_FLAG_GET(shuffle)) return;
  EXPECT_GT(refused, 0);
  EXPECT_GT(accepted.size(), samples.size());
}

}  // namespace assay
