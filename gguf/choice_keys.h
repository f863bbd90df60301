// The keys in which a model says how it was calibrated, and how its types were chosen.
#pragma once

namespace assay {

inline constexpr char kCalibrationTokensKey[] = "assay.calibration.tokens";
inline constexpr char kChoiceMeasureKey[] = "assay.choice.measure";  // "kl" or "weight-error".
inline constexpr char kChoiceLossKey[] = "assay.choice.loss";
// What other sizes of file would have lost.
inline constexpr char kCurveBytesKey[] = "assay.choice.curve.bytes";
inline constexpr char kCurveLossesKey[] = "assay.choice.curve.loss";

inline constexpr const char* kChoiceKeys[] = {kCalibrationTokensKey, kChoiceMeasureKey,
                                              kChoiceLossKey, kCurveBytesKey, kCurveLossesKey};

}  // namespace assay
