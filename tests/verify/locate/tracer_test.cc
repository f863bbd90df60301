#include <gmock/gmock.h>

#include "kernels/open_backend.h"
#include "tests/support/backends.h"
#include "tests/verify/locate/traced_model.h"
#include "verify/locate/replay.h"

namespace assay::locate {
namespace {

using testing::IsSupersetOf;

std::vector<std::string> Names(const OpTrace& trace) {
  std::vector<std::string> names;
  for (const auto& [name, hashes, experts] : trace.steps()) {
    const std::string operation = name.operation.substr(0, name.operation.find(" ("));
    names.push_back(std::to_string(name.layer) + " " + operation);
  }
  return names;
}

void ExpectSame(const OpTrace& found, const OpTrace& expected) {
  ASSERT_EQ(Names(found), Names(expected));
  for (const Step& step : expected.steps()) {
    ASSERT_EQ(step.hashes.size(), kTokens) << step.name.operation;
    ASSERT_EQ(found.Find(step.name)->hashes, step.hashes) << step.name.operation;
  }
}

using Tracing = BackendTest;
INSTANTIATE_ON_FAST_BACKENDS(Tracing);

TEST_P(Tracing, DependsOnNeitherDeviceNorBatchNorPlacement) {
  for (const char* kind : kKinds) {
    SCOPED_TRACE(kind);
    const Sample sample(kind);
    const OpTrace expected = TracedModel(sample, definition()).Trace(kTokens);
    for (Backend* helper : {static_cast<Backend*>(nullptr), &definition()}) {
      TracedModel traced(sample, backend(), helper);
      for (const int batch : {1, 7, kTokens}) ExpectSame(traced.Trace(batch), expected);
    }
  }
}

class Traces : public testing::Test {
 protected:
  OpTrace TraceOf(const Sample& sample) { return TracedModel(sample, definition).Trace(kTokens); }

  ThreadPool pool{1};
  scalar::ScalarBackend definition{pool};
};

TEST_F(Traces, NameEachStepInOrder) {
  const std::vector<std::string> names = Names(TraceOf(Sample("qwen3moe")));
  EXPECT_THAT(std::vector(names.begin(), names.begin() + 13),
              testing::ElementsAre(
                  "-1 Lookup token_embd", "0 Project attn_q", "0 Project attn_k",
                  "0 Project attn_v", "0 Attend", "0 Project attn_output", "0 Project ffn_gate_inp",
                  "0 Route", "0 Project ffn_*_exps for route 0", "0 Project ffn_*_exps for route 1",
                  "0 Project ffn_*_exps for route 2", "0 SumRoutes", "1 Project attn_q"));
  EXPECT_THAT(
      Names(TraceOf(Sample("deepseek4"))),
      IsSupersetOf({"0 MixStreams before attention", "2 MixStreams before the feed-forward block",
                    "1 AppendRows for the compressor", "2 SelectRows", "2 AttendRows",
                    "2 SumRoutes", "-1 MixStreams before the output"}));
  EXPECT_THAT(Names(TraceOf(Sample("gemma4"))),
              IsSupersetOf({"-1 Normalize after Project per_layer_model_proj", "3 Attend",
                            "3 Normalize after Project ffn_down"}));
}

TEST_F(Traces, AReplayMayTurnScalarAtAnyPosition) {
  for (const char* kind : kKinds) {
    const Sample sample(kind);
    const OpTrace expected = TraceOf(sample);
    const auto replay = Replay::Open(*sample.file, {}, sample.tokens, pool).value();
    for (const int scalar_from : {kTokens, 41, 6, 0}) {
      SCOPED_TRACE(testing::Message() << kind << " from " << scalar_from);
      ASSERT_TRUE(replay->Run(scalar_from, kTokens).ok());
      ExpectSame(replay->trace(), expected);
    }
  }
}

TEST_F(Traces, AWitnessLeavesWeightsScalarThatDoNotFitItsMemory) {
  const Sample sample("qwen3moe");
  const auto fast = OpenBackend({Device::Kind::kCpu}, pool).value();
  for (const size_t spare_bytes : {0, 20000}) {
    Witness witness(*fast, pool, spare_bytes);
    ExpectSame(TracedModel(sample, witness).Trace(7), TraceOf(sample));
  }
}

}  // namespace
}  // namespace assay::locate
