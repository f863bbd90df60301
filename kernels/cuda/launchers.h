// The entry points of the .cu files. Which one serves an operation never changes a bit.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/blocks/form.h"
#include "kernels/cuda/queue.h"
#include "kernels/expert_ops.h"
#include "kernels/latent_ops.h"
#include "kernels/ops.h"

namespace assay::cuda {

// Packed weights come in strips of this many rows.
constexpr int kStripRows = 8;

size_t PackedBytes(const Matrix& matrix);

// `rows` holds the matrix as its file does, in GPU memory.
void LaunchPack(Queue& queue, const Matrix& matrix, const std::byte* rows, std::byte* packed);

void LaunchLookup(Queue& queue, const LookupOp& op);

// A projection, fused with the next if that has the same type and multiplies the same output.
struct Product {
  Projection first;
  Projection second;
  bool paired = false;
};

constexpr int kMaxLaunchProducts = 7;

bool FitsMatVec(const Queue& queue, const ProjectionInput& input, const Product& product);

// For a few tokens. The products have separate outputs.
void LaunchMatVec(Queue& queue, const ProjectionInput& input, std::span<const Product> products);

// For many tokens. The products are all of one family.
void LaunchMatMul(Queue& queue, const ProjectionInput& input, std::span<const Product> products);
// These have one type, and separate outputs.
void LaunchFloatMatMul(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products);

size_t CacheBytes(const CacheShape& shape);

// Up to this many tokens, attention spreads each query's keys over the GPU.
constexpr int kMaxSplitTokens = 8;

// Returns the rounded queries, in scratch memory.
const std::byte* LaunchAppend(Queue& queue, const AttentionOp& op);

// These append to the cache too.
void LaunchSplitAttention(Queue& queue, const AttentionOp& op);
void LaunchBatchAttention(Queue& queue, const AttentionOp& op);

void LaunchArgmax(Queue& queue, const ArgmaxOp& op);
void LaunchNormalize(Queue& queue, const NormalizeOp& op);
void LaunchRoute(Queue& queue, const RouteOp& op);
void LaunchSumRoutes(Queue& queue, const SumRoutesOp& op);
void LaunchAppendRows(Queue& queue, const AppendRowsOp& op);
void LaunchSelectRows(Queue& queue, const SelectRowsOp& op);
void LaunchAttendRows(Queue& queue, const AttendRowsOp& op);
void LaunchMixStreams(Queue& queue, const MixStreamsOp& op);

// Faster forms of some of these, for a queue that has_warp_groups().
namespace hopper {

constexpr bool ServesSuperBlocks(const Form& form) { return form.family == Family::kSuperBlock; }
constexpr bool ServesSmallBlocks(const Form& form) {
  return form.family == Family::kSmallBlock && form.sub_size == 32 && !form.has_min;
}
constexpr bool ServesHeads(int size) { return size <= 128; }

void LaunchSuperBlocks(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products);
void LaunchSmallBlocks(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products);
void LaunchBatchAttention(Queue& queue, const AttentionOp& op);

}  // namespace hopper
}  // namespace assay::cuda
