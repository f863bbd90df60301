// The entry points of the .cu files. Which one serves an operation never changes a bit.
#pragma once

#include <cstddef>
#include <span>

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

constexpr int kMaxMatVecProducts = 5;

bool FitsMatVec(const Queue& queue, const ProjectionInput& input, const Product& product);

// For a few tokens. The products have separate outputs, and are all float or all quantized.
void LaunchMatVec(Queue& queue, const ProjectionInput& input, std::span<const Product> products);

// For many tokens. The products are all of one family.
void LaunchMatMul(Queue& queue, const ProjectionInput& input, std::span<const Product> products);
void LaunchFloatMatMul(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products);

size_t CacheBytes(const CacheShape& shape);

// Up to this many tokens, attention spreads each query's keys over the GPU.
constexpr int kMaxSplitTokens = 8;

// Returns the rounded queries, in scratch memory.
const std::byte* LaunchAppend(Queue& queue, const AttentionOp& op);

// Both append to the cache too.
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

}  // namespace assay::cuda
