// Writes expected_hashes.inc, from the scalar back end. `./dev hashes` runs it.

#include <iostream>

#include "base/output_file.h"
#include "base/status.h"
#include "kernels/scalar/scalar_backend.h"
#include "verify/selftest/selftest.h"

namespace assay::selftest {
namespace {

absl::Status WriteHashes(const std::string& path) {
  ThreadPool pool(0);
  scalar::ScalarBackend definition(pool);
  ASSAY_ASSIGN_OR_RETURN(const auto results, RunGroups({Device::Kind::kScalar}, definition, pool));
  std::string text = "// What the scalar back end gives. `./dev hashes` writes this file.\n";
  for (const GroupResult& result : results) {
    absl::StrAppendFormat(&text, "{\"%s\", 0x%016x},\n", result.name, result.hash);
  }
  return WriteFile(path, text, {.force = true});
}

}  // namespace
}  // namespace assay::selftest

int main() {
  const absl::Status status = assay::selftest::WriteHashes(ASSAY_EXPECTED_HASHES);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
