#include "gguf/fork_types.h"

namespace assay {
namespace {

// A name that ends in _R4, _R8 or _R16 interleaves that many rows, at no cost in bytes.
// clang-format off
constexpr ForkType kForkTypes[] = {
    {31, "Q4_0_4_4", 32, 18},            {32, "Q4_0_4_8", 32, 18},
    {33, "Q4_0_8_8", 32, 18},            {36, "I2_S", 4, 1, 0, 32},
    {133, "Q6_0", 32, 26},               {134, "IQ1_BN", 64, 13, 2},
    {135, "IQ2_BN", 64, 16, 4},          {137, "IQ2_K", 256, 76},
    {138, "IQ3_K", 256, 110},            {139, "IQ4_K", 256, 144},
    {140, "IQ5_K", 256, 176},            {141, "IQ6_K", 256, 212},
    {144, "IQ4_KS", 256, 136, 4},        {145, "IQ2_KS", 256, 70, 2},
    {146, "IQ4_KSS", 256, 128, 4},       {152, "IQ5_KS", 256, 168, 4},
    {153, "IQ2_KT", 256, 68, 4},         {154, "IQ3_KT", 256, 100, 4},
    {155, "IQ4_KT", 256, 128, 4},        {156, "IQ3_KS", 256, 102, 2},
    {157, "IQ2_KL", 256, 86, 2},         {158, "IQ1_KT", 256, 56, 4},
    {202, "Q4_0_R8", 32, 18},            {206, "Q5_0_R4", 32, 22},
    {208, "Q8_0_R8", 32, 34},            {210, "Q2_K_R4", 256, 84},
    {211, "Q3_K_R4", 256, 110},          {212, "Q4_K_R4", 256, 144},
    {213, "Q5_K_R4", 256, 176},          {214, "Q6_K_R4", 256, 210},
    {216, "IQ2_XXS_R4", 256, 66},        {217, "IQ2_XS_R4", 256, 74},
    {218, "IQ3_XXS_R4", 256, 98},        {219, "IQ1_S_R4", 32, 6, 2},
    {220, "IQ4_NL_R4", 32, 18},          {221, "IQ3_S_R4", 256, 110},
    {222, "IQ2_S_R4", 256, 82},          {223, "IQ4_XS_R8", 256, 136},
    {229, "IQ1_M_R4", 32, 7, 2},         {230, "BF16_R16", 1, 2},
    {233, "Q6_0_R4", 32, 26},            {335, "IQ2_BN_R4", 64, 16, 4},
    {337, "IQ2_K_R4", 256, 76},          {338, "IQ3_K_R4", 256, 110},
    {339, "IQ4_K_R4", 256, 144},         {340, "IQ5_K_R4", 256, 176},
    {344, "IQ4_KS_R4", 256, 136, 4},     {352, "IQ5_KS_R4", 256, 168, 4},
    {353, "MXFP4_R8", 32, 17},           {397, "Q8_K_R16", 256, 258},
    {398, "Q8_KV_R8", 32, 32, 4},        {399, "Q8_K_R8", 256, 258},
};
// clang-format on

}  // namespace

std::optional<int64_t> ForkType::Bytes(int64_t columns, int64_t rows) const {
  if (columns % block_size != 0) return std::nullopt;
  return rows * (row_prefix + columns / block_size * block_bytes) + tensor_suffix;
}

const ForkType* FindForkType(TensorType type) {
  for (const ForkType& known : kForkTypes) {
    if (known.id == static_cast<uint32_t>(type)) return &known;
  }
  return nullptr;
}

}  // namespace assay
