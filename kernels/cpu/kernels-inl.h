// All kernels of one instruction set.
#if defined(ASSAY_CPU_KERNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_KERNELS_INL_H
#undef ASSAY_CPU_KERNELS_INL_H
#else
#define ASSAY_CPU_KERNELS_INL_H
#endif

#include "kernels/cpu/argmax-inl.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/latent-inl.h"
#include "kernels/cpu/multiply-inl.h"
#include "kernels/cpu/routes-inl.h"
#include "kernels/cpu/softmax-inl.h"
#include "kernels/cpu/streams-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

inline constexpr Kernels kKernels = {
    .products = {kPanelRows, Prepare, Multiply},
    .attention = {Append, Attend, SumStretch, AddStretches},
    .latent = {WriteRow, ScoreRows, ChooseRows, AttendRows},
    .rows = {NormalizeToken, Argmax, Route, SumRoutes, UpdateStreams, MixInput},
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
