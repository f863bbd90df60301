// The operations that take each token alone and have no quantized weights.

#include <cmath>

#include "absl/strings/str_format.h"
#include "kernels/cases/expert_cases.h"
#include "kernels/cases/latent_cases.h"
#include "verify/selftest/groups.h"

namespace assay::selftest {
namespace {

void NormalizeRows(Trial& trial) {
  int turn = 0;
  for (const int columns : {1, 7, 32, 250, 256, 257, 2816, 4096, 4100, 20000}) {
    for (const int tokens : {1, 8, 9}) {
      const ProjectionCase rows(tokens, columns, NormKind((turn + turn / 3) % 3), trial.random, {},
                                turn % 4 == 0 ? 2 * columns : 0);
      const std::vector<float> old = trial.random.Normals(size_t{1} * (tokens + 1) * columns);
      const NormalizeOp op = {.combine = Combine(turn / 2 % 3), .scale = turn % 2 == 0 ? 1 : 1.3F};
      trial.Add(absl::StrFormat("%d tokens of %d", tokens, columns),
                RunNormalize(trial.backend, op, rows, old));
      ++turn;
    }
  }
}

// The largest value is tied, and has both signs of zero.
void PickLikeliest(Trial& trial) {
  constexpr int kTokens = 3;
  for (const int columns : {1, 31, 1024, 1025, 16384, 16385, 50257}) {
    std::vector<float> values(size_t{kTokens} * columns);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto steps = static_cast<float>(trial.random.Int(0, columns / 8));
      values[i] = i % 2 == 0 ? -steps : 0 - steps;
    }
    trial.Add(absl::StrFormat("%d values", columns), RunArgmax(trial.backend, values, kTokens));
  }
}

// A GPU has kernels for up to 128, 256 and 1,024 experts.
void RouteTokens(Trial& trial) {
  for (const int experts : {1, 8, 32, 33, 128, 129, 256, 257, 1024}) {
    for (int way = 0; way < 16; ++way) {
      RouteCase route({.tokens = InTurn(way, {1, 4, 5, 8, 9}),
                       .experts = experts,
                       .slots = std::min(experts, InTurn(way, {2, 6, 8, 9, 33, 1, 4})),
                       .scoring = Scoring(way & 1),
                       .normalized = (way & 2) != 0,
                       .scale = way % 3 == 0 ? 1.5F : 1},
                      trial.random);
      if ((way & 4) != 0) route.bias = trial.random.Normals(experts);
      if (way >= 12) route.AddTable(trial.random);
      if (way / 4 == 2) {
        for (float& logit : route.logits) logit = std::round(logit);
      }
      trial.Add(absl::StrFormat("%d tokens, %d of %d experts, variant %d", route.op.tokens,
                                route.op.slots, experts, way),
                route.Run(trial.backend));
    }
  }
}

void SumRoutes(Trial& trial) {
  int turn = 0;
  for (const int columns : {1, 250, 1024, 1025, 4096, 4097}) {
    for (const int slots : {1, 2, 8, 9, 20}) {
      const SumRoutesOp op = {
          .tokens = InTurn(turn, {1, 4, 9}), .slots = slots, .columns = columns};
      trial.Add(absl::StrFormat("%d tokens, %d routes of %d", op.tokens, slots, columns),
                SumRoutesCase(op, turn++ % 2 == 0, trial.random).Run(trial.backend));
    }
  }
}

// A GPU has kernels for up to 4 and up to 8 streams, and one that tiles up to 12 tokens once their
// spans outnumber its multiprocessors. The CPU takes tokens by 16 and by 64.
void MixStreams(Trial& trial) {
  const auto run = [&](int tokens, int count, int width) {
    trial.Add(absl::StrFormat("%d tokens, %d streams of %d", tokens, count, width),
              StreamsCase(tokens, count, width, trial.random).Run(trial.backend));
  };
  for (const int count : {1, 2, 4, 5, 8}) {
    run(1, count, 37);
    run(16, count, 256);
    run(17, count, 257);
  }
  run(1, 4, 4096);
  run(2, 5, 2050);
  run(64, 4, 64);
  run(65, 4, 1024);
  run(200, 2, 2304);
}

}  // namespace

void AddRowGroups(Groups& groups) {
  groups.push_back({"Normalize", Catching(NormalizeRows)});
  groups.push_back({"Argmax", Catching(PickLikeliest)});
  groups.push_back({"Route", Catching(RouteTokens)});
  groups.push_back({"SumRoutes", Catching(SumRoutes)});
  groups.push_back({"MixStreams", Catching(MixStreams)});
}

}  // namespace assay::selftest
