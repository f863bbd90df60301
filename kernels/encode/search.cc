#include "kernels/encode/search.h"

namespace assay {
namespace {

struct TypeSearches {
  TensorType type;
  float restored;
  Search by_effort[3];
};

// Insets and reaches minimize the squared error on Gaussian, Student-t and real weights.
// clang-format off
constexpr TypeSearches kSearches[] = {
    //                         fast               balanced                 thorough
    {TensorType::kQ4_0, 0,    {{3, -0.15F, 2.8F}, {8, -0.3F, 2.8F},        {16, -0.4F, 2.8F}}},
    {TensorType::kQ4_1, 0,    {{3, 0.05F, 1},     {16, 0, 1.4F},           {64, -0.2F, 2}}},
    {TensorType::kQ5_0, 0,    {{3, -0.2F, 2.8F},  {12, -1, 4},             {48, -1, 4}}},
    {TensorType::kQ5_1, 0,    {{3, 0, 1},         {16, -0.25F, 2},         {64, -0.65F, 3}}},
    {TensorType::kQ8_0, 0,    {{2, -1, 0},        {12, -3.85F, 6.8F},      {48, -8, 18}}},
    {TensorType::kQ2_K, 1,    {{3, 0.3F, 0.7F},   {12, 0.3F, 1.2F, 8, 1},  {48, 0.3F, 1.5F, 32, 9, 2}}},
    {TensorType::kQ3_K, 1,    {{3, -0.1F, 1.8F},  {12, 0, 2, 8, 1},        {48, 0, 2.5F, 32, 3, 2}}},
    {TensorType::kQ4_K, 0,    {{12, -0.1F, 1.4F}, {24, -0.1F, 1.5F, 8, 1}, {64, -0.1F, 2, 32, 9, 2}}},
    {TensorType::kQ5_K, 0,    {{6, -0.25F, 1.3F}, {24, -0.3F, 1.7F, 8, 1}, {64, -0.6F, 3, 32, 9, 2}}},
    {TensorType::kQ6_K, 0,    {{6, -1.3F, 3.9F},  {24, -2.8F, 7, 8, 1},    {64, -4, 12, 32, 3, 2}}},
};
// clang-format on

}  // namespace

Search SearchFor(TensorType type, Effort effort) {
  for (const TypeSearches& row : kSearches) {
    if (row.type != type) continue;
    Search search = row.by_effort[static_cast<int>(effort)];
    search.restored = row.restored;
    return search;
  }
  return {};
}

}  // namespace assay
