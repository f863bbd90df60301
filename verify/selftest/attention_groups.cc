// Attend(), and DeepSeek V4's AppendRows(), SelectRows() and AttendRows().

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/cases/latent_cases.h"
#include "verify/selftest/groups.h"

namespace assay::selftest {
namespace {

using Batches = std::vector<int>;

template <typename Case>
void Run(Trial& trial, const Case& op, const Batches& batches) {
  trial.Add(absl::StrFormat("%s, in batches of %s", absl::FormatStreamed(op.shape),
                            absl::StrJoin(batches, ", ")),
            op.Run(trial.backend, batches));
}

void Run(Trial& trial, const AttentionShape& shape, const Batches& batches) {
  Run(trial, AttentionCase(shape, trial.random), batches);
}

void Run(Trial& trial, const LatentShape& shape, const Batches& batches) {
  Run(trial, LatentCase(shape, trial.random), batches);
}

// A GPU has kernels for heads of up to 64, 128, 256 and 512, with one or two limbs to a value, and
// for up to 8 tokens and more. Keys come in tiles of 128.
void AttendWithHeadSizes(Trial& trial) {
  int turn = 0;
  for (const int size : {24, 64, 66, 128, 130, 256, 258, 512}) {
    for (const bool fine : {false, true}) {
      Run(trial,
          {.tokens = 165,
           .heads = size > 128 ? 2 : 4,
           .kv_heads = InTurn(turn, {1, 2, 1}),
           .head_size = size,
           .window = turn % 5 == 4 ? 100 : 0,
           .rope_dimensions = InTurn(turn, {size, size / 4 * 2, size, 0, size}),
           .rope_adjacent = turn % 4 < 2,
           .head_norms = turn % 3 == 0,
           .fine_values = fine,
           .value_norms = turn % 6 == 0},
          {1, 8, 9, 2, 129, 1, 4, 1});
      ++turn;
    }
  }
}

// A GPU's block takes up to 8 heads of a group, and the CPU's up to 32 queries.
void AttendInGroups(Trial& trial) {
  for (const int group : {1, 3, 6, 7, 8, 9, 32, 33}) {
    Run(trial,
        {.tokens = group > 9 ? 40 : 140, .heads = group, .head_size = 16, .rope_dimensions = 16},
        {1, 32, 1, 33, 5, 64});
  }
}

// A GPU splits one query's keys past 3 tiles, and by stretches of 1,024 once it runs out of blocks.
void AttendFar(Trial& trial) {
  for (const int size : {64, 128}) {
    Run(trial, {.tokens = 1040, .heads = size == 64 ? 2 : 1, .head_size = size},
        {383, 1, 1, 1, 3, 634, 1, 1, 8});
  }
  Run(trial, {.tokens = 2060, .heads = 2, .head_size = 16, .window = 1100, .fine_values = true},
      {1023, 2, 4, 1018, 1, 1});
  Run(trial, {.tokens = 1700, .heads = 8, .kv_heads = 8, .head_size = 4}, {1520, 8, 8, 8, 8, 148});
}

void AttendInRings(Trial& trial) {
  for (const auto& [window, size] : {std::pair(1, 64), {100, 32}, {128, 128}, {300, 16}}) {
    Run(trial,
        {.tokens = 800,
         .heads = 2,
         .head_size = size,
         .window = window,
         .rope_dimensions = size,
         .fine_values = window == 100,
         .ring = true},
        {129, 8, 1, 9, 1});
  }
}

void AttendWithoutAppending(Trial& trial) {
  for (const int size : {64, 256}) {
    AttentionCase op({.tokens = 140, .heads = 2, .head_size = size, .rope_dimensions = size},
                     trial.random);
    op.later_queries = trial.random.Normals(size_t{2} * op.shape.tokens * size);
    Run(trial, op, {1, 77, 2, 9, 8});
  }
}

constexpr LatentShape kSmallLayer = {.tokens = 70,
                                     .heads = 2,
                                     .rope_dimensions = 2,
                                     .ratio = 4,
                                     .overlap = true,
                                     .index_heads = 3,
                                     .top_k = 4};

// A GPU has kernels for up to 16 tokens and more, for up to 32 heads and more, and for an index of
// up to 128 channels and more. The CPU's task takes up to 64 heads.
void AttendRowsWithHeadSizes(Trial& trial) {
  int turn = 0;
  for (const auto& [heads, size] :
       {std::pair(1, 2), {8, 66}, {9, 130}, {3, 512}, {32, 64}, {33, 32}, {64, 16}, {65, 16}}) {
    LatentShape shape = kSmallLayer;
    shape.heads = shape.index_heads = heads;
    shape.size = size;
    shape.simulates = turn % 2 == 1;
    shape.index_size = InTurn(turn, {130, 256, 24, 128, 32, 16, 6, 2});
    shape.ratio = InTurn(turn, {4, 4, 2, 4, 1, 3, 7, 4});
    shape.overlap = turn++ % 3 != 2;
    Run(trial, shape, {1, 17, 16, 3, 1, 30, 1});
  }
}

void AttendRowsAcrossTiles(Trial& trial) {
  for (const auto& [window, ratio, top_k] :
       {std::tuple(128, 4, 128), {129, 2, 129}, {300, 0, 0}, {127, 128, 0}}) {
    Run(trial,
        LatentShape{.tokens = 600,
                    .heads = 2,
                    .size = 16,
                    .rope_dimensions = 8,
                    .window = window,
                    .ratio = ratio,
                    .overlap = ratio == 4,
                    .index_heads = top_k > 0 ? 2 : 0,
                    .index_size = 16,
                    .top_k = top_k,
                    .simulates = true},
        {127, 1, 1, 16, 270, 17, 1});
  }
}

// V4 Flash's widths, with the last few tokens as queries.
void AttendRowsWithRealWidths(Trial& trial) {
  Run(trial,
      LatentShape{.tokens = 150,
                  .first_query = 132,
                  .heads = 64,
                  .size = 512,
                  .rope_dimensions = 64,
                  .window = 128,
                  .ratio = 4,
                  .overlap = true,
                  .index_heads = 64,
                  .index_size = 128,
                  .top_k = 32,
                  .simulates = true,
                  .spare_pending = 16},
      {149, 1});
}

// More rows than a GPU's block has threads, and then more scores than the CPU takes in one turn.
void SelectAmongManyRows(Trial& trial) {
  for (const bool tied : {false, true}) {
    LatentShape shape = kSmallLayer;
    shape.tokens = 9000;
    shape.first_query = shape.tokens - 20;
    shape.size = shape.index_size = 16;
    shape.top_k = 512;
    LatentCase op(shape, trial.random);
    if (tied) op.TieTheIndex();
    Run(trial, op, {2999, 2999, 2999, 1, 2});
  }
  Run(trial,
      LatentShape{.tokens = 4200,
                  .first_query = 3100,
                  .size = 2,
                  .ratio = 1,
                  .index_heads = 1,
                  .index_size = 2,
                  .top_k = 5},
      {3100, 1090, 1, 2, 7});
}

}  // namespace

void AddAttentionGroups(Groups& groups) {
  groups.push_back({"Attend/head sizes", Catching(AttendWithHeadSizes)});
  groups.push_back({"Attend/groups of heads", Catching(AttendInGroups)});
  groups.push_back({"Attend/long contexts", Catching(AttendFar)});
  groups.push_back({"Attend/rings", Catching(AttendInRings)});
  groups.push_back({"Attend/shared caches", Catching(AttendWithoutAppending)});
  groups.push_back({"Cached rows/head sizes", Catching(AttendRowsWithHeadSizes)});
  groups.push_back({"Cached rows/tiles", Catching(AttendRowsAcrossTiles)});
  groups.push_back({"Cached rows/real widths", Catching(AttendRowsWithRealWidths)});
  groups.push_back({"Cached rows/many rows", Catching(SelectAmongManyRows)});
}

}  // namespace assay::selftest
