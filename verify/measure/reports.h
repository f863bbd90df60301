// What `kld` and `imatrix` print.
#pragma once

#include <string>
#include <vector>

#include "verify/measure/coverage.h"
#include "verify/measure/figures.h"

namespace assay::measure {

struct RunFacts {
  std::string device;
  int chunks = 0;
  int length = 0;
};

struct KldReport {
  RunFacts run;
  Figures figures;
  std::vector<std::string> failures;  // Of thresholds.
};

struct ImatrixReport {
  RunFacts run;
  std::string format;
  size_t entries = 0;
  int enough = 0;  // See ExpertCoverage().
  std::vector<LayerCoverage> coverage;
};

std::string AsText(const KldReport& report);
std::string AsJson(const KldReport& report);
std::string AsText(const ImatrixReport& report);
std::string AsJson(const ImatrixReport& report);

}  // namespace assay::measure
