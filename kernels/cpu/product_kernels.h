// The single-threaded steps of a projection, compiled for each instruction set.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/packing.h"
#include "kernels/cpu/range.h"
#include "kernels/ops.h"

namespace assay::cpu {

// Tokens that meet a panel of weights at once, and the most that one task may take.
constexpr int kTileTokens = 4;
constexpr int kMaxTaskTokens = 256;
constexpr int kMaxPanelRows = 64;

// One token's activations for one slice of columns, as each family of weights meets them.
struct alignas(64) FloatInput {
  float values[kQuarter];
};

struct alignas(64) SmallBlockInput {
  int8_t bytes[kSpan];
  float steps[kSpanRuns];
  int32_t sums[kSpanRuns];
  int16_t sums_of_16[kSpan / 16];
};

struct alignas(64) SuperBlockInput {
  int8_t bytes[kSpan];
  int16_t sums_of_16[kSpan / 16];
  int16_t sums_of_32[kSpan / 32];
  float step;
};

// Each array is [slice][stride], or null if no projection needs it.
struct PreparedInput {
  FloatInput* floats = nullptr;
  SmallBlockInput* small_blocks = nullptr;
  SuperBlockInput* super_blocks = nullptr;
  int64_t stride = 0;
};

// A token, or one of its routes: a row of the prepared input, and the row of the output that it
// makes.
struct Token {
  int32_t input;
  int32_t output;
};

// What one call multiplies.
struct ProductPart {
  int member;
  Range panels;
  std::span<const Token> tokens;
};

// A worker's running sums: [token][row of the panel].
struct alignas(64) PanelSums {
  float sums[kMaxTaskTokens * kMaxPanelRows];
  float terms[kMaxTaskTokens * kMaxPanelRows];
};

struct ProductKernels {
  int panel_rows;
  // Normalizes and rounds.
  void (*prepare)(const ProjectionInput& input, Token token, const PreparedInput& out);
  void (*multiply)(const Projection& projection, const PreparedInput& input,
                   const ProductPart& part, PanelSums& scratch);
};

}  // namespace assay::cpu
