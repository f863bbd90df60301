#include "tests/verify/locate/traced_model.h"

#include "runtime/experts/store.h"
#include "tests/support/status_matchers.h"

namespace assay::locate {

Sample::Sample(const std::string& kind) : tokens(kTokens) {
  const RandomSizes sizes = {.width = 64, .hidden = 64, .head_size = 32};
  EXPECT_OK(RandomModel(kind, sizes, 1).Save(folder.Path("model.gguf")));
  file = GgufReader::Open(folder.Path("model.gguf")).value();
  Random random(2);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random.Int(0, sizes.vocabulary - 1));
}

TracedModel::TracedModel(const Sample& sample, Backend& backend, Backend* helper)
    : sample(sample),
      tracer(backend, *sample.file),
      model(Model::Load(*sample.file, tracer).value()) {
  if (ExpertStore* store = model->experts(); store != nullptr && helper != nullptr) {
    const int half = store->sizes().experts / 2;
    EXPECT_OK(store->Load({{{{}, helper, ExpertRange{0, half}},  //
                            {{}, &tracer, ExpertRange{half, half}}}}));
  }
  context = Context::Create(*model, kTokens).value();
}

OpTrace TracedModel::Trace(int batch) {
  OpTrace trace;
  context->Rewind(0);
  for (int first = 0; first < kTokens; first += batch) {
    const auto tokens = std::span(sample.tokens).subspan(first, std::min(batch, kTokens - first));
    EXPECT_OK(tracer.Run(*context, tokens, Depth::kEveryOperation, trace));
  }
  return trace;
}

}  // namespace assay::locate
