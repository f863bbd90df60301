#include "tests/support/files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/read_file.h"

namespace assay {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "assay-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) ADD_FAILURE() << "cannot create " << path_;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, absl::string_view contents) const {
  std::string path = Path(name);
  fs::create_directories(fs::path(path).parent_path());
  if (!(std::ofstream(path, std::ios::binary) << contents << std::flush)) {
    ADD_FAILURE() << "cannot write " << path;
  }
  return path;
}

std::vector<std::string> TempDir::List() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string Contents(const std::string& path) {
  absl::StatusOr<std::string> contents = ReadFile(path);
  if (!contents.ok()) ADD_FAILURE() << contents.status();
  return std::move(contents).value_or("");
}

bool Exists(const std::string& path) { return fs::exists(path); }

std::string FixturePath(const std::string& relative) {
  return ASSAY_SOURCE_DIR "/fixtures/" + relative;
}

std::string SharedPath(const std::string& relative) {
  return ASSAY_SOURCE_DIR "/../shared/" + relative;
}

}  // namespace assay
