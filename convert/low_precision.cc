#include "convert/low_precision.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convert/low_precision.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The bits of the products.
template <typename D>
HWY_INLINE hn::Vec<D> ScaleCodes(D d, const uint8_t* codes, float scale) {
  const hn::Rebind<float, D> floats;
  const auto code = hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, D>(), codes));
  const auto magnitude = hn::And(code, hn::Set(d, 0x7f));
  const auto normal = hn::Add(hn::ShiftLeft<20>(magnitude), hn::Set(d, (127 - 7) << 23));
  // Going through a subnormal float would be far slower on some processors.
  const auto subnormal = hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, 0x1p-9F));
  auto bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(d, 8)), hn::BitCast(d, subnormal), normal);
  bits = hn::IfThenElse(hn::Eq(magnitude, hn::Set(d, 0x7f)), hn::Set(d, 0x7fc00000), bits);
  bits = hn::Or(bits, hn::ShiftLeft<24>(hn::Xor(code, magnitude)));
  return hn::BitCast(d, hn::Mul(hn::BitCast(floats, bits), hn::Set(floats, scale)));
}

// Keeps as many of each product's high bits as `Out` has.
template <typename Out, typename D>
HWY_INLINE void DecodeVector(D d, const uint8_t* codes, float scale, std::byte* out) {
  const hn::Rebind<Out, D> narrow;
  Out lanes[hn::MaxLanes(D())];
  if constexpr (sizeof(Out) == sizeof(float)) {
    hn::StoreU(ScaleCodes(d, codes, scale), narrow, lanes);
  } else {
    hn::StoreU(hn::DemoteTo(narrow, hn::ShiftRight<16>(ScaleCodes(d, codes, scale))), narrow,
               lanes);
  }
  std::memcpy(out, lanes, hn::Lanes(d) * sizeof(Out));
}

template <typename Out>
void DecodeRow(const Fp8Row row, std::byte* out) {
  const hn::ScalableTag<int32_t> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* codes = reinterpret_cast<const uint8_t*>(row.codes);
  for (int64_t block = 0, i = 0; i < row.columns; ++block) {
    const int64_t end = std::min(i + row.block_columns, row.columns);
    const float scale = row.scales[block];
    for (; i + lanes <= end; i += lanes) {
      DecodeVector<Out>(d, codes + i, scale, out + i * sizeof(Out));
    }
    for (; i < end; ++i) {
      DecodeVector<Out>(hn::CappedTag<int32_t, 1>(), codes + i, scale, out + i * sizeof(Out));
    }
  }
}

void DecodeFp8Row(const Fp8Row& row, TensorType type, std::byte* out) {
  return type == TensorType::kF32 ? DecodeRow<int32_t>(row, out) : DecodeRow<int16_t>(row, out);
}

// Gives each of a byte's two codes the low half of a byte of its own.
template <typename D>
HWY_INLINE hn::Vec<D> SpreadCodes(D d, const std::byte* codes) {
  const auto pairs = hn::PromoteTo(
      d, hn::LoadU(hn::Rebind<uint8_t, D>(), reinterpret_cast<const uint8_t*>(codes)));
  return hn::And(hn::Or(pairs, hn::ShiftLeft<4>(pairs)), hn::Set(d, 0x0f0f));
}

// Byte k of a block holds code k, and above it code k + 16.
void RepackFp4Blocks(const std::byte* codes, const std::byte* scales, int64_t blocks,
                     std::byte* out) {
  const hn::CappedTag<uint16_t, 8> d;
  for (int64_t block = 0; block < blocks; ++block, codes += 16, out += 17) {
    uint16_t packed[8];
    for (size_t i = 0; i < 8; i += hn::Lanes(d)) {
      const auto high = hn::ShiftLeft<4>(SpreadCodes(d, codes + 8 + i));
      hn::StoreU(hn::Or(SpreadCodes(d, codes + i), high), d, packed + i);
    }
    out[0] = scales[block];
    std::memcpy(out + 1, packed, sizeof(packed));
  }
}

}  // namespace
}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(DecodeFp8Row);
HWY_EXPORT(RepackFp4Blocks);

void DecodeFp8(const Fp8Row& row, TensorType type, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(DecodeFp8Row)(row, type, out);
}

bool ScalesFp8Exactly(float scale) {
  // Codes are multiples of 2^-9, and BF16 numbers of 2^-133.
  const bool power_of_two = (std::bit_cast<uint32_t>(scale) & 0x7fffff) == 0;
  return power_of_two && (scale >= 0x1p-124F || scale == 0);
}

float E8m0ToFloat(std::byte byte) {
  const auto exponent = static_cast<uint32_t>(byte);
  if (exponent == 255) return std::numeric_limits<float>::quiet_NaN();
  return std::bit_cast<float>(exponent == 0 ? 1U << 22 : exponent << 23);
}

void RepackFp4(const std::byte* codes, const std::byte* scales, int64_t blocks, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(RepackFp4Blocks)(codes, scales, blocks, out);
}

}  // namespace assay
#endif
