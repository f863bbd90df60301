// Scratch folders and test data.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace assay {

// A fresh folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ + "/" + name; }

  // Makes or replaces the file, with any folders above it, and returns its path.
  std::string Write(const std::string& name, absl::string_view contents) const;

  // The names directly inside, hidden ones too, sorted.
  std::vector<std::string> List() const;

 private:
  std::string path_;
};

// Fails the test if the file cannot be read.
std::string Contents(const std::string& path);

bool Exists(const std::string& path);

// Under the project's fixtures/.
std::string FixturePath(const std::string& relative);

// Under ../shared, which holds outside test sets and may be absent.
std::string SharedPath(const std::string& relative);

}  // namespace assay

#define SKIP_WITHOUT_SHARED(relative)                  \
  if (!::assay::Exists(::assay::SharedPath(relative))) \
  GTEST_SKIP() << "needs ../shared/" << (relative)
