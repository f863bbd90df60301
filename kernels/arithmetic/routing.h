// The float steps of choosing and weighing experts.
#pragma once

#include "kernels/expert_ops.h"
#include "kernels/math/narrow.h"

namespace assay {

// A softmax counts from the token's largest logit. Its sum divides the weights later.
ASSAY_PORTABLE float ExpertScore(Scoring scoring, float logit, float top_logit) {
  return scoring == Scoring::kSoftmax ? Exp(logit - top_logit) : sqrtf(Softplus(logit));
}

// Experts are chosen by this. Logits tell apart what a softmax would round to a tie.
ASSAY_PORTABLE float ExpertMerit(Scoring scoring, float logit, float bias) {
  return (scoring == Scoring::kSoftmax ? logit : ExpertScore(scoring, logit, 0)) + bias;
}

// `total` is the sum of the chosen scores in their order if the weights are normalized. If not, it
// is the row sum (norm.h) of all scores for a softmax, and else 1.
ASSAY_PORTABLE float RouteWeight(float score, float total, float scale) {
  return score / total * scale;
}

}  // namespace assay
