// The bytes of every encoder, and the codebooks that are fitted for them.

#include "base/status.h"
#include "kernels/cases/encodings.h"
#include "verify/selftest/groups.h"

namespace assay::selftest {
namespace {

absl::Status Run(Trial& trial, std::string label, std::span<const float> weights,
                 const Encoding& encoding) {
  ASSAY_ASSIGN_OR_RETURN(Bytes bytes, EncodeWeights(weights, encoding));
  const MixCodebooks codebooks = FitCodebooks(weights, encoding);
  const auto levels = std::as_bytes(std::span(codebooks.levels));
  bytes.insert(bytes.end(), levels.begin(), levels.end());
  trial.Add(std::move(label), bytes);
  return absl::OkStatus();
}

// The CPU encodes a tile of up to 16 blocks at once, and a GPU's block of threads takes 64.
absl::Status EncodeType(Trial& trial, TensorType target) {
  for (int turn = 0; const Effort effort : kEfforts) {
    Encoding encoding = {
        .target = target,
        .effort = effort,
        .source = InTurn(turn, {TensorType::kBF16, TensorType::kF16, TensorType::kF32}),
        .columns = InTurn(turn, {768, 256, 256}),
        .device = trial.device};
    const int rows = InTurn(turn, {23, 5, 3});
    for (const bool weighted : {false, true}) {
      for (int i = 0; weighted && i < encoding.columns; ++i) {
        encoding.importances.push_back(trial.random.Uniform(0.01F, 4));
      }
      ASSAY_RETURN_IF_ERROR(
          Run(trial,
              absl::StrFormat("%d rows of %d from %s, effort %d%s", rows, encoding.columns,
                              TypeName(encoding.source), turn, weighted ? ", importances" : ""),
              trial.random.Normals(encoding.columns * rows, 0.02F), encoding));
    }
    ++turn;
  }
  for (const int exponent : {-130, -21, 0}) {
    ASSAY_RETURN_IF_ERROR(Run(trial, absl::StrFormat("awkward rows near 2^%d", exponent),
                              AwkwardRows(exponent), {.target = target, .device = trial.device}));
  }
  return absl::OkStatus();
}

}  // namespace

void AddEncoderGroups(Groups& groups) {
  for (const TensorType type : EncodedBlocks::kTypes) {
    groups.push_back({"Encode/" + TypeName(type), [=](Trial& t) { return EncodeType(t, type); }});
  }
}

}  // namespace assay::selftest
