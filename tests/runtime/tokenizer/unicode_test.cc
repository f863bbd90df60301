#include "runtime/tokenizer/unicode.h"

#include <gtest/gtest.h>
#include <utf8proc.h>

#include <cstdlib>
#include <vector>

#include "base/random.h"

namespace assay {
namespace {

TEST(ComposeCharacters, AgreesWithUtf8proc) {
  const std::vector<std::string> parts = {"a",      "e",      " ",      "\u0301",    "\u0323",
                                          "\u0328", "\u00e9", "\u1100", "\u1161",    "\u11a8",
                                          "\u212b", "\u0958", "\u1f82", "\U0001d160"};
  Random random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    while (random.Int(0, 8) > 0) text += parts[random.Int(0, std::ssize(parts) - 1)];
    uint8_t* expected = utf8proc_NFC(reinterpret_cast<const uint8_t*>(text.c_str()));
    EXPECT_EQ(ComposeCharacters(text), reinterpret_cast<char*>(expected));
    std::free(expected);
  }
}

TEST(ComposeCharacters, KeepsBytesThatAreNotUtf8) {
  EXPECT_EQ(ComposeCharacters("e\xff\u0301o\u0308\xcc"), "e\xff\u0301\u00f6\xcc");
}

}  // namespace
}  // namespace assay
