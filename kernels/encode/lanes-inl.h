// The encoders are written once, for kLanes blocks side by side, one to a lane. No operation
// crosses lanes and each is correctly rounded, so the number of lanes cannot change a byte.
//
// Under Highway's foreach_target.h, this and the other -inl.h files are compiled once for each
// instruction set. Elsewhere there is one lane: the scalar definition, or a CUDA thread. Both give:
//
//   Floats, Words  one float or uint32_t per lane, with the usual operators
//   MulAdd, Min, Max, Abs, IfLess, AllLess, ToBits, FromBits, ShiftLeft, ShiftRight
//   MinSigned      and MaxSigned compare words as int32_t
//   LookUp         reads a codebook
//   LoadLanes      reads a run of weights from each lane's block
//   StoreLanes     writes a struct for each lane
//
// Min and Max may differ between machines in the sign of a zero, and in what they make of
// NaN. So no NaN may reach them from valid weights, and no result may depend on a zero's sign.

#ifdef HWY_TARGET_INCLUDE
#include "kernels/encode/simd_lanes-inl.h"
#else
#include "kernels/encode/single_lane.h"
#endif
