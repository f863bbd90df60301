#include "kernels/encode/search.h"

#include <span>

#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/limits.h"

namespace assay {
namespace {

using enum TensorType;

struct TypeSearches {
  TensorType type;
  float emphasis;
  Search by_effort[3];
};

// Insets and reaches minimize the error on Gaussian, Student-t and real weights. The emphasis
// gives up part of the lead in plain squared error for less KL divergence. Where ggml only
// rounds, the fast effort has as many trials as keep it quicker than that on AVX2.
// clang-format off
constexpr TypeSearches kSearches[] = {
    //                  fast                 balanced                 thorough
    {kQ4_0,    0.5F,   {{2, 0.4F},           {8, -0.25F, 2.4F},       {16, -0.25F, 2.4F}}},
    {kQ4_1,    0.5F,   {{1},                 {16, -0.2F, 1.6F},       {64, -0.15F, 1.7F}}},
    {kQ5_0,    0.5F,   {{3, -0.2F, 2.4F},    {12, -1.2F, 4},          {48, -1.4F, 4.8F}}},
    {kQ5_1,    0.5F,   {{1},                 {16, -0.5F, 1.7F},       {64, -0.8F, 3.1F}}},
    {kQ8_0,    0.5F,   {{1},                 {12, -4, 8},             {48, -8.4F, 19.2F}}},
    {kQ2_K,    0.5F,   {{3, 0.3F, 0.6F},     {12, 0.3F, 1.2F, 8, 1},  {48, 0.2F, 1.6F, 32, 9, 2}}},
    {kQ3_K,    0.5F,   {{3, -0.2F, 1.7F},    {12, 0, 2, 8, 1},        {48, 0, 2.5F, 32, 3, 2}}},
    {kQ4_K,    0.25F,  {{12, 0, 1.4F},       {24, -0.2F, 1.7F, 8, 1}, {64, -0.2F, 1.8F, 32, 9, 2}}},
    {kQ5_K,    0.25F,  {{8, -0.25F, 1.3F},   {24, -0.2F, 1.7F, 8, 1}, {64, -0.6F, 2.6F, 32, 9, 2}}},
    {kQ6_K,    1,      {{10, -2, 5.5F},      {32, -3.4F, 8, 8, 1},    {64, -3.6F, 12, 32, 3, 2}}},
    {kIQ4_NL,  0.25F,  {{10, 0, 36},         {16, -2, 48},            {48, 0, 60}}},
    {kIQ4_XS,  0.25F,  {{10, 0, 36},         {16, 0, 48, 8, 1},       {48, 0, 60, 32, 3, 2}}},
    {kMXFP4,   0,      {{2},                 {3},                     {3}}},
    {kIQ3_S,   0.125F, {{4, 8.4F, 4.6F, 8},  {6, 8.4F, 6.5F, 16, 2},  {12, 8.8F, 8, 32, 3, 2}}},
    {kIQ3_XXS, 0.125F, {{4, 8.6F, 5.6F, 8},  {6, 8.6F, 8, 16, 2},     {12, 9.1F, 9, 32, 3, 2}}},
    {kIQ2_XXS, 0.125F, {{3, 4, 2, 8},        {6, 4, 2.4F, 16},        {8, 4.2F, 2.8F, 32, 3}}},
    {kIQ2_XS,  0.125F, {{3, 3.8F, 2.7F, 8},  {6, 3.6F, 3, 16},        {8, 3.6F, 3.2F, 32, 3}}},
    {kIQ2_S,   0.125F, {{3, 3.6F, 2.7F, 8},  {6, 3.4F, 3, 16},        {8, 3.4F, 3.2F, 32, 3}}},
    {kQ4_0_ROCM,      0, {{8, -1.5F, 8},     {12, -2.5F, 12},         {16, -0.5F, 16}}},
    {kQ4_0_ROCM_FAST, 0, {{8, -0.5F, 8},     {12, -2.5F, 12},         {16, -0.5F, 16}}},
    {kQ6_0_ROCM,      0, {{8, -2.5F, 8},     {12, -2.5F, 12},         {16, -2.5F, 16}}},
    {kQ8_0_ROCM,      0, {{8, -3.5F, 8},     {12, -2.5F, 12},         {16, -2.5F, 16}}},
    {kQ3_0_ROCM,      0, {{8, 1.5F, 8},      {12, 3.5F, 12},          {20, 3.5F, 20}}},
    {kQ2_0_ROCM,      0, {{6, 6.5F, 15},     {12, 7, 24},             {24, 7.5F, 24}}},
    {kQ3_1_MIX,       0, {{4, 1.5F, 4},      {8, 0.5F, 8},            {16, 0.5F, 16}}},
    {kQ2_1_MIX,       0, {{4, 4, 8},         {8, 3.5F, 12},           {16, 4.5F, 16}}},
};

// With importances it pays to cut off a peak that does not matter, so the trials reach further.
// They also say which weights matter, which the emphasis can only guess.
constexpr TypeSearches kWeightedSearches[] = {
    {kQ4_0,    0.25F,  {{8, 0.35F, 4.7F},    {24, 1.25F, 4.3F},       {48, 1.25F, 6.7F}}},
    {kQ4_1,    0.25F,  {{16, 0, 1.9F},       {32, 0.2F, 2.3F},        {96, 0, 3.5F}}},
    {kQ5_0,    0.25F,  {{8, -0.25F, 4},      {24, 0.2F, 6},           {48, -1, 8.7F}}},
    {kQ5_1,    0.25F,  {{12, -0.6F, 2.9F},   {32, -0.7F, 3.1F},       {96, -0.8F, 4.9F}}},
    {kQ8_0,    0.25F,  {{1},                 {12, -4, 11},            {48, -11.8F, 26}}},
    {kQ2_K,    0.25F,  {{6, 0.4F, 1.3F},     {16, 0.45F, 1.8F, 8, 1}, {48, 0.7F, 2.2F, 32, 9, 2}}},
    {kQ3_K,    0.125F, {{8, 0.55F, 4},       {24, 1, 4, 8, 1},        {48, 1, 5, 32, 3, 2}}},
    {kQ4_K,    0.25F,  {{16, 0, 1.9F},       {24, 0.1F, 2.1F, 8, 1},  {64, 0, 3.3F, 32, 9, 2}}},
    {kQ5_K,    0.25F,  {{8, -0.25F, 1.5F},   {24, -0.4F, 2.7F, 8, 1}, {64, -0.5F, 3.7F, 32, 9, 2}}},
    {kQ6_K,    0.25F,  {{10, -3.1F, 8.2F},   {32, -3.4F, 9.7F, 8, 1}, {64, -3.6F, 15, 32, 3, 2}}},
    {kIQ4_NL,  0.125F, {{8, -3, 48},         {16, 2.6F, 62},          {48, -6.4F, 80}}},
    {kIQ4_XS,  0.125F, {{8, 2, 45},          {16, 0, 58, 8, 1},       {48, 0, 82, 32, 3, 2}}},
    {kQ3_1_MIX,       0, {{6, 2, 12},        {12, 1.5F, 12},          {24, 3.5F, 24}}},
    {kQ2_1_MIX,       0, {{4, 5.5F, 12},     {8, 7, 16},              {24, 5.5F, 24}}},
};
// clang-format on

const TypeSearches* Find(std::span<const TypeSearches> rows, TensorType type) {
  for (const TypeSearches& row : rows) {
    if (row.type == type) return &row;
  }
  return nullptr;
}

}  // namespace

Search SearchFor(TensorType type, Effort effort, bool weighted) {
  const TypeSearches* row = weighted ? Find(kWeightedSearches, type) : nullptr;
  if (row == nullptr) row = Find(kSearches, type);
  if (row == nullptr) return {};
  Search search = row->by_effort[static_cast<int>(effort)];
  search.emphasis = row->emphasis;
  return search;
}

double SecondsPerWeight(TensorType type, Effort effort, bool weighted) {
  // Loading and storing a weight cost about as much as six trials of evenly spaced levels.
  constexpr double kSecondsPerTrial = 1e-10;
  const Search search = SearchFor(type, effort, weighted);
  int trials = search.free_trials + search.rounds * search.coded_trials;
  EncodedBlocks::Visit(type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    if (!Block::kForm.codebook.empty()) trials = (trials + 1) * (GridBlock<Block> ? 16 : 2);
    if (Block::kForm.mixed) trials <<= Block::kForm.level_bits - 1;
  });
  return (6 + trials) * kSecondsPerTrial;
}

}  // namespace assay
