// Given the scales that an encoder chose, no other levels do better. Plain loops are the judge.

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

template <typename Block>
std::vector<Block> Encoded(std::span<const float> weights) {
  const absl::StatusOr<Bytes> bytes = EncodeWeights(weights, {Block::kType});
  EXPECT_OK(bytes);
  if (!bytes.ok()) return {};
  const auto* first = reinterpret_cast<const Block*>(bytes->data());
  return {first, first + bytes->size() / sizeof(Block)};
}

template <typename Block>
double ScaleAt(const Block& block, int i) {
  const double d = DecodeD<Block>(StoredD(block, i));
  if constexpr (Block::kForm.family == Family::kSuperBlock) {
    return d * block.Scale(i / Block::kForm.sub_size);
  }
  return d;
}

template <typename Block>
void ExpectNearestInCodebook() {
  constexpr Form kForm = Block::kForm;
  const std::vector<float> weights = Random(1).Normals(1 << 14);
  const std::vector<Block> blocks = Encoded<Block>(weights);
  for (int at = 0; at < std::ssize(blocks) * kForm.block_size; ++at) {
    const Block& block = blocks[at / kForm.block_size];
    const int i = at % kForm.block_size;
    for (int level = 0; level < 16; ++level) {
      ASSERT_LE(std::abs(Weight(block, i) - weights[at]),
                std::abs(ScaleAt(block, i) * kForm.codebook[level] - weights[at]) + 1e-6)
          << TypeName(Block::kType) << ", weight " << at;
    }
  }
}

TEST(Nearest, CodebookEntries) {
  ExpectNearestInCodebook<BlockIQ4_NL>();
  ExpectNearestInCodebook<BlockIQ4_XS>();
  ExpectNearestInCodebook<BlockMXFP4>();
}

// The search's measure of the error in the run from `first` on, for each entry and for the chosen.
template <typename Block>
void ExpectBestEntry(const Block& block, std::span<const float> weights, int first) {
  using Grid = typename Block::Grid;
  constexpr Form kForm = Block::kForm;
  const float emphasis = SearchFor(Block::kType, Effort::kFast).emphasis;
  double mean_square = 0;
  for (const float weight : weights.subspan(first - first % kForm.sub_size, kForm.sub_size)) {
    mean_square += weight * weight / kForm.sub_size;
  }
  const auto cost = [&](int k, double decoded) {
    const double weight = weights[first + k];
    return (1 + emphasis * weight * weight / mean_square) * std::pow(decoded - weight, 2);
  };
  double chosen = 0;
  for (int k = 0; k < Grid::kValues; ++k) chosen += cost(k, Weight(block, first + k));
  for (const int entry : Grid::kEntries) {
    double other = 0;
    for (int k = 0; k < Grid::kValues; ++k) {
      const int magnitude = kForm.codebook[(entry >> (k * Grid::kBits)) % (1 << Grid::kBits)];
      other += cost(k, ScaleAt(block, first) * magnitude);
    }
    // The search rounds its errors to integers.
    ASSERT_LE(chosen, other + 0.05 * mean_square) << TypeName(Block::kType) << ", weight " << first;
  }
}

template <typename Block>
void ExpectNearestInGrid() {
  std::vector<float> weights = Random(2).Normals(2048);
  for (float& weight : weights) weight = std::abs(weight);  // So that no sign has to be wrong.
  const std::vector<Block> blocks = Encoded<Block>(weights);
  for (int at = 0; at < std::ssize(blocks) * 256; at += Block::Grid::kValues) {
    ExpectBestEntry(blocks[at / 256], std::span(weights).subspan(at - at % 256, 256), at % 256);
  }
}

TEST(Nearest, GridEntries) {
  ExpectNearestInGrid<BlockIQ2_XXS>();
  ExpectNearestInGrid<BlockIQ2_XS>();
  ExpectNearestInGrid<BlockIQ2_S>();
  ExpectNearestInGrid<BlockIQ3_XXS>();
  ExpectNearestInGrid<BlockIQ3_S>();
}

TEST(Nearest, OnlyAnOddRunHasAWrongSign) {
  using enum TensorType;
  const std::vector<float> weights = Random(3).Normals(4096);
  for (const TensorType type : {kIQ2_XXS, kIQ2_XS, kIQ2_S, kIQ3_XXS, kIQ3_S}) {
    const std::vector<float> decoded = RoundTrip(weights, {type});
    for (size_t first = 0; first < weights.size(); first += 8) {
      int negative = 0;
      int wrong = 0;
      for (size_t i = first; i < first + 8; ++i) {
        negative += weights[i] < 0 ? 1 : 0;
        wrong += (weights[i] < 0) != (decoded[i] < 0) ? 1 : 0;
      }
      ASSERT_EQ(wrong, type == kIQ2_S || type == kIQ3_S ? 0 : negative % 2) << TypeName(type);
    }
  }
}

}  // namespace
}  // namespace assay
