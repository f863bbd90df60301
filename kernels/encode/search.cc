#include "kernels/encode/search.h"

namespace assay {
namespace {

using enum TensorType;

struct TypeSearches {
  TensorType type;
  float emphasis;
  Search by_effort[3];
};

// Insets and reaches minimize the error on Gaussian, Student-t and real weights. The emphasis
// gives up part of the lead in plain squared error for less KL divergence.
// clang-format off
constexpr TypeSearches kSearches[] = {
    //              fast               balanced                 thorough
    {kQ4_0, 0.5F,  {{3, -0.2F, 2.2F},  {8, -0.25F, 2.4F},       {16, -0.25F, 2.4F}}},
    {kQ4_1, 0.5F,  {{3, 0.05F, 1},     {16, -0.2F, 1.6F},       {64, -0.15F, 1.7F}}},
    {kQ5_0, 0.5F,  {{3, -0.2F, 2.4F},  {12, -1.2F, 4},          {48, -1.4F, 4.8F}}},
    {kQ5_1, 0.5F,  {{3, -0.1F, 1.1F},  {16, -0.5F, 1.7F},       {64, -0.8F, 3.1F}}},
    {kQ8_0, 0.5F,  {{2, -1, 0},        {12, -4, 8},             {48, -8.4F, 19.2F}}},
    {kQ2_K, 0.5F,  {{3, 0.3F, 0.6F},   {12, 0.3F, 1.2F, 8, 1},  {48, 0.2F, 1.6F, 32, 9, 2}}},
    {kQ3_K, 0.5F,  {{3, -0.2F, 1.7F},  {12, 0, 2, 8, 1},        {48, 0, 2.5F, 32, 3, 2}}},
    {kQ4_K, 0.25F, {{12, 0, 1.4F},     {24, -0.2F, 1.7F, 8, 1}, {64, -0.2F, 1.8F, 32, 9, 2}}},
    {kQ5_K, 0.25F, {{8, -0.25F, 1.3F}, {24, -0.2F, 1.7F, 8, 1}, {64, -0.6F, 2.6F, 32, 9, 2}}},
    {kQ6_K, 1,     {{10, -2, 5.5F}   , {32, -3.4F, 8, 8, 1},    {64, -3.6F, 12, 32, 3, 2}}},
};
// clang-format on

}  // namespace

Search SearchFor(TensorType type, Effort effort) {
  for (const TypeSearches& row : kSearches) {
    if (row.type != type) continue;
    Search search = row.by_effort[static_cast<int>(effort)];
    search.emphasis = row.emphasis;
    return search;
  }
  return {};
}

}  // namespace assay
