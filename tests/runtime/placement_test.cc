#include "runtime/placement.h"

#include <deque>

#include "kernels/open_backend.h"
#include "runtime/experts/worker.h"
#include "tests/runtime/fake_gpu.h"
#include "tests/runtime/saved_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

constexpr ModelOptions kLater = {.place_experts_later = true};
constexpr ContextLimits kLimits = {.capacity = 64, .batch = 64};
constexpr ExpertRange kAll = {0, 8};
constexpr Rates kFast = {4.4, 4.4};

absl::StatusOr<std::unique_ptr<Model>> Placed(const SavedModel& saved, Backend& main,
                                              const std::vector<ExpertOwner>& owners,
                                              const ContextLimits& limits = kLimits) {
  ASSAY_ASSIGN_OR_RETURN(auto model, Model::Load(saved.file(), main, kLater));
  ASSAY_RETURN_IF_ERROR(PlaceExperts(*model, owners, limits));
  return model;
}

std::vector<ExpertRange> RangesOf(const Model& model) {
  std::vector<ExpertRange> ranges;
  for (const Holding& holding : model.experts()->holdings()) ranges.push_back(holding.range());
  return ranges;
}

// The first device has the rest of the model.
struct Devices {
  std::string name;
  std::vector<std::string> devices;
};

void PrintTo(const Devices& devices, std::ostream* stream) { *stream << devices.name; }

class Placement : public testing::TestWithParam<Devices> {
 protected:
  void SetUp() override {
    for (const std::string& name : GetParam().devices) {
      const absl::StatusOr<Device> device = OpenDevice(name);
      if (!device.ok()) GTEST_SKIP() << device.status().message();
      backends_.push_back(OpenBackend(*device, pool_).value());
      owners_.push_back({*device, backends_.back().get()});
    }
  }

  Backend& main() { return *backends_.front(); }

  // The last owner takes what the others leave. Each may overlap the one before, or hold nothing.
  void DrawRanges(int experts, Random& random) {
    int covered = 0;
    for (ExpertOwner& owner : owners_) {
      const auto first = static_cast<int>(random.Int(0, 1) * random.Int(0, covered));
      covered =
          &owner == &owners_.back() ? experts : static_cast<int>(random.Int(covered, experts));
      owner.range = {first, covered - first};
      owner.rates = {random.Uniform(1, 5), random.Uniform(1, 5)};
    }
  }

  void ExpectTheDefinition(const SavedModel& saved, int count, const std::vector<int>& batches) {
    const std::vector<int32_t> tokens = RandomTokens(count);
    ASSERT_OK_AND_ASSIGN(const LogitBits expected, saved.Logits(definition_, tokens, count));
    ASSERT_OK_AND_ASSIGN(const auto model, Placed(saved, main(), owners_, {count, count}));
    for (const int batch : batches) {
      ASSERT_OK_AND_ASSIGN(const LogitBits actual, LogitsOf(*model, tokens, batch));
      EXPECT_TRUE(actual == expected) << "batch " << batch;
    }
    ASSERT_OK_AND_ASSIGN(const LogitBits last, LogitsOf(*model, tokens, 9, count - 1));
    EXPECT_TRUE(std::ranges::equal(last, std::span(expected).last(kRandomVocabulary)));
  }

  ThreadPool pool_{2};
  scalar::ScalarBackend definition_{pool_};
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<ExpertOwner> owners_;
};
INSTANTIATE_TEST_SUITE_P(, Placement,
                         testing::Values(Devices{"cpu_and_scalar", {"cpu", "scalar"}},
                                         Devices{"scalar_and_cpu_twice", {"scalar", "cpu", "cpu"}},
                                         Devices{"cuda_and_cpu", {"cuda", "cpu"}},
                                         Devices{"cuda_twice", {"cuda", "cuda"}},
                                         Devices{"cpu_and_cuda", {"cpu", "cuda"}},
                                         Devices{"cuda_twice_and_cpu", {"cuda", "cuda", "cpu"}},
                                         Devices{"cuda_two_gpus", {"cuda:0", "cuda:1"}}),
                         testing::PrintToStringParamName());

TEST_P(Placement, NeverChangesABit) {
  Random random(1);
  for (const char* kind : {"mixtral", "qwen3moe", "deepseek4"}) {
    for (const int width : {100, 128, 256}) {
      SCOPED_TRACE(testing::Message() << kind << ", width " << width);
      const RandomSizes sizes = {
          .width = width, .hidden = width, .slots = static_cast<int>(random.Int(1, 6))};
      DrawRanges(sizes.experts, random);
      ExpectTheDefinition(SavedModel({kind, sizes, random.Bits()}), 20, {1, 3, 20});
    }
  }
}

TEST_P(Placement, GivesEachOwnerTheCodebooksOfItsExperts) {
  for (int first = 0; ExpertOwner & owner : owners_) {
    owner.range = {first, &owner == &owners_.back() ? 8 - first : 3};
    first += 3;
  }
  const RandomSizes sizes = {.width = 128, .hidden = 128, .routed_type = TensorType::kQ2_1_MIX};
  ExpectTheDefinition(SavedModel({"qwen3moe", sizes, 1}), 150, {1, 150});
}

TEST_P(Placement, MayLeaveTheMainDeviceWithoutExperts) {
  owners_.erase(owners_.begin());
  ExpectTheDefinition(SavedModel({"deepseek4", {.width = 64, .hidden = 32}, 1}), 300, {1, 300});
}

TEST_P(Placement, MeasuresTheRatesOfOwnersThatShareExperts) {
  const SavedModel saved({"qwen3moe", {.width = 128, .hidden = 128}, 1});
  ExpectTheDefinition(saved, 40, {1, 40});
  ASSERT_OK_AND_ASSIGN(const auto model, Placed(saved, main(), owners_));
  ASSERT_EQ(model->experts()->holdings().size(), owners_.size());
  for (const Holding& holding : model->experts()->holdings()) {
    EXPECT_EQ(holding.range(), kAll);
    EXPECT_EQ(holding.routes, 0);
    const Rates rates = holding.owner.rates.value_or(Rates{0, 0});
    EXPECT_TRUE(rates.decode > 0 && rates.prefill > 0 &&
                std::isfinite(rates.decode + rates.prefill));
  }
}

TEST_P(Placement, NamesTheLayerOfAFaultInAnotherOwnerAndGoesOn) {
  RandomModel random("deepseek4", {.width = 64, .hidden = 32, .slots = 1}, 1);
  const TensorInfo info = random.tensors.at("blk.0.ffn_up_exps.weight").info;
  std::vector<float> values = Random(1).Normals(info.elements(), 0.1F);
  values.back() = NAN;
  random.SetF32(info.name, info.shape, values);
  // Token 0 goes to the faulty expert, and the others to the one before.
  std::vector<std::byte>& table = random.tensors.at("blk.0.ffn_gate_tid2eid.weight").bytes;
  for (size_t at = 0; at < table.size(); at += sizeof(int32_t)) table[at] = std::byte{6};
  table[0] = std::byte{7};
  const SavedModel saved(random);

  for (ExpertOwner& owner : owners_) owner.range = {0, 4};
  owners_.back().range = {4, 4};
  ASSERT_OK_AND_ASSIGN(const auto model, Placed(saved, main(), owners_));
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(*model, 4));
  EXPECT_ERROR(context->Predict({{1, 0, 2}}), "the feed-forward block of layer 0");
  context->Rewind(0);
  EXPECT_EQ(LogitsOf(*context, {{1, 2}}).value(), saved.Logits(definition_, {{1, 2}}, 2).value());
}

class FakeOwners : public testing::Test {
 protected:
  // Memories 0 and 1 are GPUs, and the last is the host's.
  static constexpr int kHost = 2;

  ExpertOwner Owner(int memory, std::optional<ExpertRange> range = std::nullopt,
                    std::optional<Rates> rates = Rates{}) {
    const std::string name = memory == kHost ? "host" : absl::StrCat("gpu", fakes_.size());
    const Device device = {memory == kHost ? Device::Kind::kCpu : Device::Kind::kCuda, memory,
                           name};
    return {device, &fakes_.emplace_back(pool_, memories_[memory], name, &log_), range, rates};
  }

  ExpertOwner Overflow() {
    ExpertOwner owner = Owner(kHost, std::nullopt, std::nullopt);
    owner.overflow_only = true;
    return owner;
  }

  // The first owner is the main one.
  absl::StatusOr<std::unique_ptr<Model>> Place(const std::vector<ExpertOwner>& owners,
                                               const ContextLimits& limits = kLimits) {
    return Placed(saved_, *owners.front().backend, owners, limits);
  }

  // What a memory needs to hold so many experts, with the rest of the model or without.
  size_t BytesFor(int experts, bool main) {
    FakeMemory memory;
    FakeGpu gpu(pool_, memory);
    const auto model = Model::Load(saved_.file(), gpu, kLater).value();
    const ContextBytes context = Context::Bytes(*model, kLimits);
    const size_t others = main ? memory.used + context.caches + 2 * context.activations
                               : 2 * ExpertWorker::Bytes(model->experts()->sizes(), kLimits.batch);
    return others + kSpareBytes + experts * model->experts()->BytesPerExpert(gpu);
  }

  ThreadPool pool_{1};
  FakeMemory memories_[3];
  std::deque<FakeGpu> fakes_;
  std::vector<std::string> log_;
  const SavedModel saved_{
      {"qwen3moe",
       {.width = 128, .hidden = 128, .slots = 6, .routed_type = TensorType::kQ2_1_MIX},
       1}};
};

TEST_F(FakeOwners, AModelThatFitsStaysWholeAndRecorded) {
  memories_[0].size = BytesFor(8, /*main=*/true);
  ASSERT_OK_AND_ASSIGN(const auto model, Place({Owner(0), Overflow()}));
  EXPECT_TRUE(model->experts()->is_whole());
  ASSERT_OK(LogitsOf(*model, RandomTokens(64), 64));
  EXPECT_EQ(fakes_[0].recordings, 1);
  EXPECT_EQ(memories_[kHost].used, 0);
}

TEST_F(FakeOwners, TheHostTakesJustTheOverflow) {
  const ExpertOwner gpu = Owner(0);
  for (const int room : {7, 1}) {
    memories_[0].size = BytesFor(room + 1, /*main=*/true) - 1;
    ASSERT_OK_AND_ASSIGN(const auto model, Place({gpu, Overflow()}));
    EXPECT_THAT(RangesOf(*model), ElementsAre(ExpertRange{0, room}, ExpertRange{room, 8 - room}));
    // The estimate alone must leave room for the context.
    memories_[0].size -= kSpareBytes;
    ASSERT_OK(LogitsOf(*model, RandomTokens(64), 64));
    EXPECT_EQ(fakes_[0].recordings, 0);
  }
  memories_[0].size = BytesFor(0, /*main=*/true) - 1;
  EXPECT_THAT(RangesOf(*Place({gpu, Overflow()}).value()), ElementsAre(kAll));
}

TEST_F(FakeOwners, ALongerContextLeavesRoomForFewerExperts) {
  memories_[0].size = BytesFor(8, /*main=*/true);
  ASSERT_OK_AND_ASSIGN(const auto model, Place({Owner(0), Overflow()}, {200, 64}));
  EXPECT_EQ(RangesOf(*model).size(), 2);
}

TEST_F(FakeOwners, ShareOnlyWhatTheirMemoryHolds) {
  memories_[0].size = BytesFor(6, /*main=*/true);
  memories_[kHost].size = BytesFor(5, /*main=*/false);
  EXPECT_THAT(RangesOf(*Place({Owner(0), Owner(kHost)}).value()),
              ElementsAre(ExpertRange{0, 6}, ExpertRange{3, 5}));
  memories_[kHost].size = BytesFor(1, /*main=*/false);
  EXPECT_ERROR(Place({Owner(0), Owner(kHost)}), "no owner has room for expert 7 of 0-7");
  memories_[kHost].size = 1000;
  EXPECT_ERROR(Place({Owner(0), Owner(kHost, kAll)}), "out of memory: experts 0-7 need");
}

TEST_F(FakeOwners, OnOneGpuShareItsMemory) {
  memories_[0].size = BytesFor(5, /*main=*/true) + BytesFor(5, /*main=*/false);
  EXPECT_THAT(RangesOf(*Place({Owner(0), Owner(0)}).value()),
              ElementsAre(ExpertRange{0, 5}, ExpertRange{3, 5}));
}

TEST_F(FakeOwners, MustHoldEveryExpertAndNoOthers) {
  EXPECT_ERROR(Place({Owner(0, {{0, 3}}), Owner(1, {{4, 4}})}), "expert 3 of 0-7 has no owner");
  EXPECT_ERROR(Place({Owner(0, {{0, 9}})}), "experts 0-8, but the model has only 0-7");
  const ExpertOwner gpu = Owner(0);
  EXPECT_ERROR(Placed(SavedModel({"llama", {.width = 64}, 1}), *gpu.backend, {gpu}),
               "no routed experts");
  EXPECT_ERROR(Context::Create(*Model::Load(saved_.file(), *gpu.backend, kLater).value(), 1),
               "have not been placed");
}

TEST_F(FakeOwners, ShareRoutesByTheirRatesInPrefillAndDecode) {
  const auto slots_of_main = [&](Rates rates, int batch) {
    const auto model = Place({Owner(0, kAll, rates), Owner(kHost, kAll)}).value();
    EXPECT_OK(LogitsOf(*model, RandomTokens(32), batch));
    const std::span holdings = model->experts()->holdings();
    EXPECT_EQ(holdings[0].routes + holdings[1].routes, 2 * 32 * 6);
    return static_cast<double>(holdings[0].routes) / (2 * 32);
  };
  EXPECT_EQ(slots_of_main(kFast, 1), 5.0);
  EXPECT_EQ(slots_of_main(kFast, 32), 5.0);
  EXPECT_EQ(slots_of_main({.decode = 1, .prefill = 3}, 1), 3.0);
  EXPECT_EQ(slots_of_main({.decode = 1, .prefill = 3}, 32), 4.5);
}

TEST_F(FakeOwners, GpusHaveTheirWorkBeforeTheHostStartsAndAreAwaitedAfter) {
  const ExpertOwner main = Owner(0, kAll);
  ASSERT_OK_AND_ASSIGN(const auto model,
                       Placed(saved_, *main.backend, {Owner(kHost, kAll), main, Owner(1, kAll)}));
  ASSERT_OK(LogitsOf(*model, RandomTokens(1), 1));
  log_.resize(7);
  EXPECT_THAT(log_, ElementsAre("gpu0 read", "gpu0 run", "gpu2 run", "host run", "host read",
                                "gpu2 read", "gpu0 read"));
}

TEST_F(FakeOwners, AFailingOwnerIsAnErrorThatNamesIt) {
  ASSERT_OK_AND_ASSIGN(const auto model, Place({Owner(0, {{0, 4}}), Owner(1, {{4, 4}})}));
  memories_[1].allocations_left = 1;
  EXPECT_ERROR(Context::Create(*model, 4), "gpu1: the fake is out of memory");
  fakes_[1].broken = true;
  EXPECT_ERROR(LogitsOf(*model, RandomTokens(4), 4), "gpu1: the fake is broken");
}

// The fakes check the order.
TEST_F(FakeOwners, ReleaseCodebooksBeforeWeightsWhereverLoadingFails) {
  constexpr int kStacks = 2 * 3;
  const std::vector<ExpertOwner> owners = {Owner(0, {{0, 5}}), Owner(1, {{2, 6}})};
  for (FakeMemory* failing : {&memories_[0], &memories_[1]}) {
    int failures = 0;
    for (bool loaded = false; !loaded; ++failures) {
      failing->allocations_left = failures;
      fakes_[0].codebooks_freed = fakes_[1].codebooks_freed = 0;
      const absl::Status status = Place(owners).status();
      loaded = status.ok();
      EXPECT_TRUE(loaded || absl::IsUnavailable(status)) << status;
      ASSERT_EQ(memories_[0].used + memories_[1].used, 0) << "after " << failures;
    }
    EXPECT_GT(failures, 2 * kStacks);
    EXPECT_EQ(fakes_[0].codebooks_freed, kStacks);
    EXPECT_EQ(fakes_[1].codebooks_freed, kStacks);
    failing->allocations_left = INT32_MAX;
  }
}

TEST_F(FakeOwners, HoldNothingAfterAFailedPlacement) {
  const std::vector<ExpertOwner> owners = {Owner(0, {{0, 5}}), Owner(1, {{5, 3}})};
  ASSERT_OK_AND_ASSIGN(const auto model, Model::Load(saved_.file(), fakes_[0], kLater));
  const size_t trunk = memories_[0].used;
  memories_[1].allocations_left = 7;
  EXPECT_ERROR(PlaceExperts(*model, owners, kLimits), "gpu1: the fake is out of memory");
  EXPECT_EQ(memories_[0].used, trunk);
  EXPECT_EQ(memories_[1].used, 0);
  EXPECT_OK(PlaceExperts(*model, owners, kLimits));
}

}  // namespace
}  // namespace assay
