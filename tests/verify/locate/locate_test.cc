#include "verify/locate/locate.h"

#include <gmock/gmock.h>

#include "kernels/arithmetic/latent.h"
#include "kernels/scalar/scalar_backend.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/locate/traced_model.h"
#include "verify/locate/replay.h"

namespace assay::locate {
namespace {

using testing::HasSubstr;

// Spoils one value of one position, in the `target`-th operation of a batch of all the tokens.
class Spoiler final : public scalar::ScalarBackend {
 public:
  using ScalarBackend::ScalarBackend;

  void Lookup(const LookupOp& op) override {
    if (!op.consecutive && op.table.columns == 64) count_ = 0;
    ScalarBackend::Lookup(op);
    Spoil("Lookup", op.out, op.table.columns);
  }
  void Project(const ProjectionInput& input, std::span<const Projection> all) override {
    ScalarBackend::Project(input, all);
    if (input.routes.members != nullptr && !input.routes.own_inputs) return;
    Spoil("Project", all.back().out, all.back().out_stride * std::max(1, input.routes.slots));
  }
  void Normalize(const NormalizeOp& op) override {
    ScalarBackend::Normalize(op);
    Spoil("Normalize", op.out, op.input.tokens / kTokens * op.input.columns);
  }
  void Attend(const AttentionOp& op) override {
    ScalarBackend::Attend(op);
    Spoil("Attend", op.out, op.heads * op.shape.head_size);
  }
  void Route(const RouteOp& op) override {
    ScalarBackend::Route(op);
    Spoil("Route", op.weights, op.slots);
  }
  void SumRoutes(const SumRoutesOp& op) override {
    ScalarBackend::SumRoutes(op);
    Spoil("SumRoutes", op.out, op.columns);
  }
  void AppendRows(const AppendRowsOp& op) override {
    ScalarBackend::AppendRows(op);
    const RowWriter& writer = op.writers[op.count - 1];
    Spoil("AppendRows", RowOf(writer.rows, kPosition / writer.ratio).step, 0);
  }
  void SelectRows(const SelectRowsOp& op) override {
    ScalarBackend::SelectRows(op);
    int32_t* chosen = op.chosen + kPosition * op.top_k;
    if (Strikes("SelectRows")) chosen[0] = chosen[1];
  }
  void AttendRows(const AttendRowsOp& op) override {
    ScalarBackend::AttendRows(op);
    Spoil("AttendRows", op.out, op.heads * op.recent.size);
  }
  void MixStreams(const MixStreamsOp& op) override {
    ScalarBackend::MixStreams(op);
    Spoil("MixStreams", op.out, op.width);
  }

  // It ends a row of each compressor.
  static constexpr int kPosition = 47;

  int target = -1;
  float error = 1;
  std::string struck;

 private:
  bool Strikes(const char* operation) {
    if (count_++ != target) return false;
    struck = operation;
    return true;
  }

  void Spoil(const char* operation, float* rows, int stride) {
    if (Strikes(operation)) rows[kPosition * stride] += error;
  }

  int count_ = 0;
};

// Its recordings go wrong at the end of the first layer, and its operations alone never do.
class BadRecorder final : public scalar::ScalarBackend {
 public:
  using ScalarBackend::ScalarBackend;

  void SumRoutes(const SumRoutesOp& op) override {
    if (!is_replaying_) ScalarBackend::SumRoutes(op);
  }
  std::function<void()> Record(std::function<void()> ops) override {
    return [this, ops] {
      is_replaying_ = true;
      ops();
      is_replaying_ = false;
    };
  }

 private:
  bool is_replaying_ = false;
};

class Locating : public testing::Test {
 protected:
  void Record(const char* kind) {
    sample = std::make_unique<Sample>(kind);
    recorded = TracedModel(*sample, definition).Trace(kTokens);
  }

  // As a golden does, this knows only the range of 16 in which the logits first differ.
  Finding Find(Backend& backend, const OpTrace* trace, const Budget& budget = {}) {
    int judged = 0;
    const auto first_wrong = [&](const OpTrace& found) -> std::optional<Positions> {
      if (++judged == rejected) return Positions{0, 15};
      const auto [ours, theirs] = std::ranges::mismatch(found.logits, recorded.logits);
      if (ours == found.logits.end()) return std::nullopt;
      const int first = static_cast<int>(ours - found.logits.begin()) / 16 * 16;
      return Positions{first, first + 15};
    };
    TracedModel traced(*sample, backend);
    const Suspect suspect = {*sample->file, *traced.model, {}, traced.tracer, *traced.context};
    return Locate(suspect, {sample->tokens, cuts, first_wrong}, trace, pool, budget).value();
  }

  ThreadPool pool{1};
  scalar::ScalarBackend definition{pool};
  Spoiler spoiler{pool};
  std::unique_ptr<Sample> sample;
  OpTrace recorded;
  std::vector<std::vector<int>> cuts = {{kTokens}};
  int rejected = 0;  // The run, from 1, that counts as wrong whatever it gives.
};

TEST_F(Locating, TracesTellEveryOperationOfEveryArchitectureApart) {
  for (const char* kind : kKinds) {
    Record(kind);
    TracedModel traced(*sample, spoiler);
    const Step* earlier = nullptr;
    for (spoiler.target = 0;; ++spoiler.target) {
      spoiler.struck.clear();
      const std::optional<Difference> found = FirstDifference(traced.Trace(kTokens), recorded);
      ASSERT_EQ(found.has_value(), !spoiler.struck.empty()) << kind << ", " << spoiler.struck;
      if (!found) break;
      EXPECT_EQ(found->position, Spoiler::kPosition);
      EXPECT_EQ(found->step.operation.substr(0, found->step.operation.find(' ')), spoiler.struck);
      const Step* step = recorded.Find(found->step);
      EXPECT_TRUE(earlier == nullptr || earlier < step) << kind << ", " << found->step.operation;
      earlier = step;
    }
    EXPECT_GT(spoiler.target, 12) << kind;
  }
}

TEST_F(Locating, ATraceAndAReplayFindTheSamePlace) {
  Record("qwen3moe");
  spoiler.target = 9;
  for (const bool traced : {true, false}) {
    const Location found = Find(spoiler, traced ? &recorded : nullptr).location.value();
    EXPECT_EQ(found.difference, (Difference{Spoiler::kPosition, {1, "Attend"}}));
    EXPECT_EQ(found.token, sample->tokens[Spoiler::kPosition]);
    EXPECT_EQ(found.reference, traced ? Reference::kTrace : Reference::kCpuAndScalar);
    EXPECT_EQ(found.depth, Depth::kEveryOperation);
  }
}

TEST_F(Locating, TakesTheScalarBackEndAsFarAsItCanIfTheCpuIsWrongToo) {
  Record("qwen3moe");
  spoiler.target = 9;
  rejected = 2;
  const double work = WorkPerToken(*sample->file, *TracedModel(*sample, definition).model, kTokens);
  const Finding finding = Find(spoiler, nullptr, {.scalar = 20.5 * work});
  EXPECT_EQ(finding.location.value().difference, (Difference{Spoiler::kPosition, {1, "Attend"}}));
  EXPECT_THAT(Describe(finding),
              testing::Contains(HasSubstr("the scalar back end from position 28")));
}

TEST_F(Locating, FindsWhereAnActivationStopsBeingFinite) {
  Record("qwen3moe");
  spoiler.target = 2;
  spoiler.error = std::numeric_limits<float>::infinity();
  EXPECT_EQ(Find(spoiler, nullptr).location.value().difference,
            (Difference{Spoiler::kPosition, {0, "Attend"}}));
}

TEST_F(Locating, SaysWhenAFaultShowsOnlyInTheRecordedGraph) {
  Record("qwen3moe");
  BadRecorder recorder(pool);
  cuts = {{kTokens}, {20, 1, 27}};
  const Finding finding = Find(recorder, &recorded);
  const Location found = finding.location.value();
  EXPECT_EQ(found.difference, (Difference{20, {.operation = "logits"}}));
  EXPECT_EQ(found.depth, Depth::kLogits);
  EXPECT_THAT(Describe(finding),
              testing::IsSupersetOf({HasSubstr("ran alone"), HasSubstr("the fault vanishes")}));
}

TEST_F(Locating, NamesNothingThatItCannotShow) {
  Record("gpt2");
  const auto expect_note = [](const Finding& finding, const char* note) {
    EXPECT_FALSE(finding.location);
    EXPECT_THAT(finding.note, HasSubstr(note));
  };
  expect_note(Find(definition, &recorded), "did not come again");
  ++recorded.logits[20];
  expect_note(Find(definition, nullptr), "scalar back end misses the golden too");
  expect_note(Find(definition, nullptr, {.scalar = 1}), "too slow to run before position 32");
  expect_note(Find(definition, nullptr, {.cpu = 1}),
              "a replay of 32 positions would take too long");
}

}  // namespace
}  // namespace assay::locate
